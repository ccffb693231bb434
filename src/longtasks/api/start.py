"""Starting tasks over HTTP: `POST /tasks/{name}`, and `accepted()` for the host's own routes."""

import contextlib
import inspect
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request, Response
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from .. import jsontext
from ..dependencies import Dependencies
from ..drafts import NO_OPTIONS, Arguments, Options, Visitor
from ..errors import ConfigError, InvalidInput, NotFound, no_such_task, show, suggest
from ..service import Service
from ..signature import Signature
from ..store import control
from ..tasktypes import Definition, parse
from ..values import NewTask, TaskRow
from ..views import Task
from . import edge
from .answers import WAIT_PARAMETER, Answers, wait_of
from .auth import Auth, passes, solve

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
_FORMS = ("application/x-www-form-urlencoded", "multipart/form-data")


def options_of(request: Request, **more: Any) -> Options:
    key = request.headers.get("idempotency-key")
    webhook = request.scope["query_string"] and request.query_params.get("webhook")
    if not (key or webhook or more):
        return NO_OPTIONS
    given = {"key": key or None, "webhook": webhook or None, **more}
    return parse(Options, given, "The request", InvalidInput)


def _as_row(task: NewTask, now: float, *, whole: bool) -> TaskRow:
    """A new task as it was committed, which saves reading it back."""
    return TaskRow(
        id=task.id,
        name=task.name,
        status="scheduled" if task.run_at > now else "queued",
        title=task.title,
        owner=task.owner,
        queue=task.queue,
        priority=task.priority,
        created_at=now,
        run_at=task.run_at or now,
        args=task.args if whole else None,
    )


class Starts:
    def __init__(self, service: Service, auth: Auth, answers: Answers) -> None:
        self._service, self._auth, self._answers = service, auth, answers
        self._exposed: dict[str, Dependencies | None] = {}

    def expose(self, definition: Definition, router: APIRouter) -> None:
        """Opens a type to clients. `start` serves them all; this route only documents one."""
        check, signature = definition.options.expose, definition.signature
        self._exposed[definition.name] = None if check is True else Dependencies.one(check)

        def documented() -> None: ...

        extra: dict[str, Any] = {"parameters": [WAIT_PARAMETER, KEY_PARAMETER, _WEBHOOK_PARAMETER]}
        if signature.parameters:
            kind = "multipart/form-data" if signature.files else "application/json"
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
            response_model=Task if signature.returns is Any else Task[signature.returns],  # type: ignore[name-defined]
            operation_id=f"start_{definition.name}",
            summary=f"Start {definition.name}",
            description=inspect.getdoc(definition.function),
            openapi_extra=extra,
        )

    async def start(self, request: Request) -> Response:
        caller, name = await self._auth.client(request), request.path_params["name"]
        if name not in self._exposed:
            raise NotFound(
                f"No task type {show(name)} is open to clients (expose=True). "
                f"{suggest(name, self._exposed)}"
            )
        if (check := self._exposed[name]) and not passes(value := await solve(check, request)):
            raise value or HTTPException(403, f"You may not start {name}. Ask for access.")
        self._answers.require_running(request)
        definition, base = self._service.types[name], edge.base_of(request)
        wait, options = wait_of(request), options_of(request)
        visitor = Visitor(caller.owner, base, not (caller.owner or caller.admin))
        if definition.signature.files and edge.media_type(request) in _FORMS:
            async with self._form(request, definition.signature) as fields:
                row = await self.enqueue(definition, fields, options, visitor, whole=caller.admin)
        else:
            body, _ = await edge.read_json(request, self._service)
            row = await self.enqueue(
                definition, body or b"{}", options, visitor, whole=caller.admin
            )
        return await self._answers.accepted(request, row, base, wait, admin=caller.admin)

    async def enqueue(
        self,
        definition: Definition,
        arguments: Arguments,
        options: Options,
        visitor: Visitor | None,
        *,
        whole: bool,
    ) -> TaskRow:
        ((task_id, draft, now),) = await self._service.enqueue(
            definition, [arguments], options, visitor
        )
        if task_id == draft.id:
            return _as_row(draft, now, whole=whole)
        return await self._service.get(task_id, whole=whole)

    @contextlib.asynccontextmanager
    async def _form(self, request: Request, signature: Signature) -> AsyncIterator[dict[str, Any]]:
        """Uploads wait in temporary files, so one that is cut off never reaches the database."""
        settings = self._service.settings
        most = settings.max_file_size * len(signature.files) + 2 * settings.max_args_size
        limited = Request(request.scope, edge.capped(request, most, "max_file_size"))
        fields_at_most = len(signature.parameters) + (100 if signature.lists else 10)
        async with limited.form(
            max_files=100, max_fields=fields_at_most, max_part_size=settings.max_args_size
        ) as form:
            fields: dict[str, Any] = {}
            for name in form:
                values = [_form_value(signature, name, value) for value in form.getlist(name)]
                if values := [value for value in values if value is not None]:
                    many = name in signature.lists and not isinstance(values[0], list)
                    fields[name] = values if many or len(values) > 1 else values[0]
            yield fields

    def accepted(self, request: Request, task_id: str, then: str | None) -> Response:
        async def answer(request: Request) -> Response:
            self._answers.require_running(request)
            caller = await self._auth.client(request)
            row = await self._service.get(task_id, whole=caller.admin)
            if self._auth.has_owners and row.owner is None:
                raise ConfigError(
                    f"Task {task_id} has no owner, so every user could read it. Start it with "
                    "options(owner=...)."
                )
            if not caller.may_see(row):
                raise no_such_task(task_id)
            base = request.url_for("longtasks.get_task", id=task_id).path.rsplit("/", 2)[0]
            accepts = request.headers.get("accept", "")
            from_form = edge.media_type(request) in _FORMS and "json" not in accepts
            if then and (from_form or "text/html" in accepts):
                await self._service.write(control.set_then, task_id, str(then))
                return Response(None, 303, {"Location": f"{base}/tasks/{task_id}/view"})
            return await self._answers.accepted(
                request, row, base, wait_of(request), admin=caller.admin
            )

        return _Later(edge.guarded(self._service, answer, any_site=True), request)


def _form_value(signature: Signature, name: str, value: UploadFile | str) -> Any:
    """A form has only text. Arguments of other types are read as JSON; a blank is left out."""
    if isinstance(value, UploadFile):
        return value if value.filename or value.size else None
    if name not in signature.parameters or signature.takes_text(name):
        return value
    try:
        return jsontext.parse(value) if value else None
    except InvalidInput:
        return value


class _Later(Response):
    """Made when it is sent, so that `accepted()` needs no `await`. Headers set on it are kept."""

    def __init__(self, handler: edge.Handler, request: Request) -> None:
        super().__init__(status_code=202)
        self.raw_headers.clear()
        self._handler, self._request = handler, request

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self._handler(self._request)
        response.raw_headers += self.raw_headers
        response.background = self.background
        await response(scope, receive, send)
