"""Starting tasks over HTTP: `POST /tasks/{name}`."""

import contextlib
import inspect
import re
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request, Response
from starlette.exceptions import HTTPException

from ..errors import InvalidInput, NotFound, show, suggest
from ..model.records import NewTask, TaskRow
from ..model.states import Status
from ..tasks import operations, starting
from ..tasks.access import Caller
from ..tasks.definition import Definition, parse
from ..tasks.drafts import NO_OPTIONS, Arguments, HeaderOptions, Options
from ..tasks.service import Service
from . import edge, forms, reading, responses
from .answers import WAIT_PARAMETER, Answers, wait_of
from .auth import Auth
from .checks import Check, Question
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
_FORM = "longtasks.form"  # in a scope: the form that was read for the dependencies, or its error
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


class Starts:
    def __init__(self, service: Service, auth: Auth, answers: Answers) -> None:
        self._service, self._auth, self._answers = service, auth, answers
        self._exposed: dict[str, Check | None] = {}

    def expose(self, definition: Definition, router: APIRouter) -> None:
        """Opens a type to clients. `start` serves them all; this route only documents one."""
        check, signature = definition.options.expose, definition.signature
        role = f"The `expose` check of {definition.name}"
        documented_already = definition.name in self._exposed  # its module has run twice
        if asked := None if check is True else Check(role, check):
            asked.require_true_arguments(signature.parameters)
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

    def questions(self, request: Request) -> tuple[Question, ...]:
        auth, check = self._auth, self._exposed.get(request.scope["path_params"]["name"])
        return tuple(filter(None, (auth.user_question, check, auth.admin_check)))

    @contextlib.asynccontextmanager
    async def read_form(self, request: Request) -> AsyncIterator[object]:
        """For the dependencies, which must see what the task gets. So `_upload` uses it too."""
        name = request.path_params["name"]
        if not (name in self._exposed and (signature := self._service.types[name].signature).files):
            async with reading.copy_of(request).form() as form:
                yield form
            return
        async with contextlib.AsyncExitStack() as stack:
            reader = forms.read(reading.draining(request), signature, self._service.settings)
            try:
                request.scope[_FORM] = fields = await stack.enter_async_context(reader)
            except Exception as error:
                request.scope[_FORM] = error
                raise
            yield fields

    async def start(self, request: Request) -> Response:
        caller, name = await self._auth.client(request), request.path_params["name"]
        if name not in self._exposed:
            raise NotFound(
                f"No task type {show(name)} is open to clients (expose=True). "
                f"{suggest(name, self._exposed)}"
            )
        definition, base = self._service.types[name], edge.base_of(request)
        if (check := self._exposed[name]) and (value := check.answer(request)) is not True:
            raise value or HTTPException(403, f"You may not start {name}. Ask for access.")
        also = (check.depends,) if check else ()
        self._auth.queries.check(request, *also, arguments=definition.signature.parameters)
        self._answers.require_running(request)
        wait, options = wait_of(request), options_of(request)
        if definition.signature.files and reading.media_type(request) in forms.FORMS:
            return responses.Later(self._upload, request, definition, options, caller, base, wait)
        body = await reading.read_json(request, self._service)
        row = await self.enqueue(definition, body or b"{}", options, caller, base)
        return await self._answers.accepted(request, row, base, wait, admin=caller.admin)

    async def _upload(
        self,
        request: Request,
        definition: Definition,
        options: Options,
        caller: Caller,
        base: str,
        wait: float,
    ) -> Response:
        if isinstance(fields := request.scope.pop(_FORM, None), Exception):
            raise fields
        async with contextlib.AsyncExitStack() as stack:
            if fields is None:
                reader = forms.read(request, definition.signature, self._service.settings)
                fields = await stack.enter_async_context(reader)
            row = await self.enqueue(definition, fields, options, caller, base)
        return await self._answers.accepted(request, row, base, wait, admin=caller.admin)

    async def enqueue(
        self,
        definition: Definition,
        arguments: Arguments,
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
