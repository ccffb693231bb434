"""`accepted()`: how a host's own route answers once it has started a task."""

import copy
import logging
from contextlib import AsyncExitStack
from typing import Any

from fastapi import Request, Response

from ..errors import ConfigError, InvalidInput, no_such_task
from ..plumbing.solver import OF_THE_REQUEST, STACKS
from ..store import control
from ..tasks import operations
from ..tasks.access import Caller
from ..tasks.handles import Handle
from ..tasks.service import Service
from . import edge, prefixes, problems, reading, responses
from .answers import Answers, wait_of
from .asking import Notes
from .auth import Auth
from .forms import FORMS

log = logging.getLogger("longtasks")

_COOKIE_LOST = (
    "`user` gave a caller of %s a new id, but FastAPI drops a dependency's cookies when a route "
    "returns a Response, so the caller cannot follow its task. Take `response: Response`, and "
    "extend the `headers.raw` of accepted()'s answer with `response.headers.raw`."
)


def _nearest_router(request: Request, service: Service) -> tuple[str, Auth]:
    scope = request.scope
    for routes, root in (
        (request.app.routes, scope.get("root_path", "")),
        (scope["router"].routes, prefixes.outermost_root(scope)),
    ):
        routers = prefixes.routers(routes, service)
        if found := prefixes.nearest(routers, root, scope):
            prefix, base = found
            return base, routers[prefix]
    raise ConfigError(
        "accepted() cannot make the task's URL. Include tasks.router() in this app, with no "
        "parameter in its prefix that this route lacks."
    )


async def _caller(request: Request, auth: Auth, notes: Notes) -> Caller:
    """What `user` and `admin` open is closed before any wait."""
    request.scope[problems.NOTES] = notes
    async with AsyncExitStack() as stack:
        apart = copy.copy(request)  # with the body, if the route has read it
        apart.scope = {**request.scope, **dict.fromkeys(STACKS, stack)}
        try:
            await auth.round_for(request).ask(apart, notes)
            caller = await auth.client(request)
        except RuntimeError as error:
            if str(error) != "Stream consumed":  # Starlette has no class for it
                raise
            raise ConfigError(
                "accepted() calls `user`, which reads the body, but the route has used that up. "
                "Begin the route with `await request.body()`, and read any form with "
                "`await request.form()` instead of Form parameters."
            ) from error
        await notes.background()
    return caller


def respond(
    service: Service,
    answers: Answers,
    request: Request,
    handle: Handle[Any],
    then: str | None,
) -> Response:
    task_id, just_started = handle.id, handle._enqueued

    async def answer(request: Request) -> Response:
        answers.require_running(request)
        base, auth = _nearest_router(request, service)
        caller = await _caller(request, auth, notes)
        row = await operations.get(service, task_id, whole=caller.admin)
        if auth.has_owners and row.owner is None:
            raise ConfigError(
                f"Task {task_id} has no owner, so every user could read it. Start it with "
                "options(owner=...)."
            )
        if not caller.may_see(row):
            if not (just_started and notes.headers):
                raise no_such_task(task_id)
            # `user` gave the route one new id and us another, whose cookie must not be sent.
            notes.headers.clear()
            if not later.raw_headers:
                log.warning(_COOKIE_LOST, request.scope["route"].path)
        accepts = request.headers.get("accept", "")
        from_form = reading.media_type(request) in FORMS and "json" not in accepts
        if then and (from_form or "text/html" in accepts):
            await service.write(control.set_then, task_id, str(then))
            return Response(None, 303, {"Location": f"{base}/tasks/{task_id}/view"})
        try:
            wait = wait_of(request)
        except InvalidInput as error:
            remedy = f"The task exists all the same: follow it at {base}/tasks/{task_id}."
            raise InvalidInput(f"{error} {remedy}") from None
        return await answers.accepted(request, row, base, wait, admin=caller.admin)

    async def make() -> Response:
        if handle._awaits_commit():
            # A 202 would promise a task that the commit may yet lose, and that a poll cannot find.
            # This passes through the session's dependency, which then rolls back.
            raise ConfigError(
                "accepted() cannot answer for a task whose session has not committed. Commit "
                "before the route returns, or take the session with "
                'Depends(..., scope="function"), which closes it before the answer is sent.'
            )
        # The route's session must not be held while `user` opens another, or a pool could run dry.
        # But a background task may still need it.
        afterwards = getattr(later.background, "tasks", later.background)
        if (stack := request.scope.get(OF_THE_REQUEST)) and not afterwards:
            await stack.aclose()
        response = await edge.guarded(answer)(request)
        response.raw_headers += notes.headers
        return response

    notes = Notes()
    later = responses.Later(make)  # so that `accepted()` needs no `await`
    return later
