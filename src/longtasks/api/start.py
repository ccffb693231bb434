"""Starting tasks over HTTP: `POST /tasks/{name}`."""

import inspect
import re
from contextlib import AbstractAsyncContextManager, AsyncExitStack, nullcontext
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request, Response
from starlette.exceptions import HTTPException

from ..errors import InvalidInput, NotFound, show, suggest
from ..model.records import NewTask, TaskRow
from ..model.states import Status
from ..plumbing import solver
from ..tasks import argument, operations, starting
from ..tasks.access import Caller
from ..tasks.definition import Definition, parse
from ..tasks.drafts import NO_OPTIONS, Arguments, HeaderOptions, Options
from ..tasks.service import Service
from ..tasks.signature import FormFields, Validated
from . import asking, edge, forms, reading, responses
from .answers import WAIT_PARAMETER, Answers, wait_of
from .auth import Auth
from .checks import ExposeCheck
from .result_schema import task_model

KEY_PARAMETER = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A repeated request with this key gets the first one's task.",
    "schema": {"type": "string", "maxLength": 500},
}
_WEBHOOK_PARAMETER = {
    "name": "webhook",
    "in": "query",
    "description": "A URL within `webhook_origins` that is sent the finished task.",
    "schema": {"type": "string"},
}
START_PARAMETERS = [WAIT_PARAMETER, KEY_PARAMETER, _WEBHOOK_PARAMETER]


def options_of(request: Request, **more: Any) -> Options:
    key = reading.header(request, b"idempotency-key")
    webhook = request.scope["query_string"] and request.query_params.get("webhook")
    if not (key or webhook or more):
        return NO_OPTIONS
    given = {"key": key or None, "webhook": webhook or None, **more}
    if quoted := key and re.fullmatch(r'"((?:[^"\\]|\\["\\])*)"', key):  # as the IETF draft has it
        given |= {"key": re.sub(r"\\(.)", r"\1", quoted[1]), "quoted_key": key}
    return parse(HeaderOptions, given, "The request", InvalidInput)


def _as_row(task: NewTask, now: float, *, whole: bool) -> TaskRow:
    """A new task as it was committed, which saves reading it back."""
    status = Status.SCHEDULED if task.run_at > now else Status.QUEUED
    placement = task.title, task.owner, task.queue, task.priority, now, task.run_at or now
    row = TaskRow(task.id, task.name, status, *placement)  # keywords would take twice as long
    return row._replace(args=task.args) if whole else row


def _is_upload(request: Request, definition: Definition) -> bool:
    return bool(definition.signature.files) and reading.media_type(request) in forms.FORMS


class Starts:
    def __init__(self, service: Service, auth: Auth, answers: Answers) -> None:
        self._service, self._auth, self._answers = service, auth, answers
        self._exposed: dict[str, ExposeCheck | None] = {}

    def expose(self, definition: Definition, router: APIRouter) -> None:
        """Opens a type to clients. `start` serves them all; this route only documents one."""
        check, signature = definition.options.expose, definition.signature
        documented_already = definition.name in self._exposed  # its module has run twice
        asked = None if check is True else ExposeCheck(definition.name, check, signature)
        self._exposed[definition.name] = asked
        if documented_already:
            return

        async def documented() -> None: ...

        extra: dict[str, Any] = {"parameters": START_PARAMETERS}
        if signature.parameters:
            kind = forms.MULTIPART if signature.files else "application/json"
            body = inspect.Parameter(
                "arguments",
                inspect.Parameter.KEYWORD_ONLY,
                annotation=Annotated[signature.documented(), Body(media_type=kind)],
                default=inspect.Parameter.empty if signature.schema.get("required") else None,
            )
            documented.__signature__ = inspect.Signature([body])  # type: ignore[attr-defined]
        router.add_api_route(
            f"/tasks/{definition.name}",
            documented,
            methods=["POST"],
            status_code=202,
            dependencies=[asked.depends] if asked else [],
            response_model=task_model(signature.returns),
            operation_id=f"start_{definition.name}",
            summary=f"Start {definition.name}",
            description=definition.description,
            openapi_extra=extra,
        )

    def check_of(self, request: Request) -> ExposeCheck | None:
        return self._exposed.get(request.scope["path_params"]["name"])

    async def start(self, request: Request) -> Response:
        caller, name = await self._auth.client(request), request.path_params["name"]
        if name not in self._exposed:
            raise NotFound(
                f"No task type {show(name)} is open to clients (expose=True). "
                f"{suggest(name, self._exposed)}"
            )
        definition, base = self._service.types[name], edge.base_of(request)
        check = self._exposed[name]
        also = (check.depends,) if check else ()
        self._auth.queries.check(request, *also, arguments=definition.signature.names)
        self._answers.require_running(request)
        wait, options = wait_of(request), options_of(request)
        read = await self._pass(check, request, definition) if check else None
        if _is_upload(request, definition):
            return responses.Later(self._upload, request, definition, read, options, caller, wait)
        body = read or await reading.read_json(request, self._service) or b"{}"
        row = await self.enqueue(definition, body, options, caller, base)
        return await self._answers.accepted(request, row, base, wait, admin=caller.admin)

    async def _pass(
        self, check: ExposeCheck, request: Request, definition: Definition
    ) -> Validated | None:
        """Raises unless the check admits the caller. Returns the arguments, if it read them."""
        read, signature = None, definition.signature
        if check.takes_arguments(request.app):
            given = await self._read_early(request, definition)
            read = Validated(given, signature.validate(given))
            request.scope[argument.VALUES] = partial(signature.copy_of, values=read.values)
        await asking.ask_the_last(request)
        request.scope.pop(argument.VALUES, None)
        if (value := check.answer(request)) is not True:
            remedy = " with these arguments. Change them, or ask" if read else ". Ask"
            raise value or HTTPException(
                403, f"You may not start {definition.name}{remedy} for access."
            )
        return read

    async def _read_early(self, request: Request, definition: Definition) -> Arguments:
        """From a copy of the request, since the check may read the body as well."""
        if not _is_upload(request, definition):
            return await reading.read_json(reading.copy_of(request), self._service) or b"{}"
        await asking.close(request)  # or a slow sender would hold a database session
        stack: AsyncExitStack = request.scope[solver.UNTIL_SENT]
        whole = reading.copy_of(request, bounded=False)
        return await stack.enter_async_context(self._form(whole, definition))

    def _form(
        self, request: Request, definition: Definition
    ) -> AbstractAsyncContextManager[FormFields]:
        return forms.read(request, definition.signature, self._service.settings)

    async def _upload(
        self,
        request: Request,
        definition: Definition,
        read: Validated | None,
        options: Options,
        caller: Caller,
        wait: float,
    ) -> Response:
        base = edge.base_of(request)
        reader = self._form(request, definition) if read is None else nullcontext(read)
        async with reader as fields:
            row = await self.enqueue(definition, fields, options, caller, base)
        return await self._answers.accepted(request, row, base, wait, admin=caller.admin)

    async def enqueue(
        self,
        definition: Definition,
        arguments: Arguments | Validated,
        options: Options,
        caller: Caller | None = None,
        base: str | None = None,
    ) -> TaskRow:
        """With no `caller`, it is trusted like the host's own code."""
        (task,) = await starting.start(
            self._service, definition, [arguments], options, caller, base
        )
        whole = not caller or caller.admin
        if task.id == task.draft.id:
            return _as_row(task.draft, task.at, whole=whole)
        return await operations.get(self._service, task.id, whole=whole)
