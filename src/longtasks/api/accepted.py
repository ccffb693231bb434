"""`accepted()`: how a host's own route answers once it has started a task."""

from fastapi import Request, Response
from starlette.types import Receive, Scope, Send

from ..errors import ConfigError, no_such_task
from ..store import control
from ..tasks import operations
from ..tasks.service import Service
from . import edge, prefixes
from .answers import Answers, wait_of
from .auth import Auth
from .forms import FORMS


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


def respond(
    service: Service, answers: Answers, request: Request, task_id: str, then: str | None
) -> Response:
    async def answer(request: Request) -> Response:
        answers.require_running(request)
        base, auth = _nearest_router(request, service)
        caller = await auth.client(request)
        row = await operations.get(service, task_id, whole=caller.admin)
        if auth.has_owners and row.owner is None:
            raise ConfigError(
                f"Task {task_id} has no owner, so every user could read it. Start it with "
                "options(owner=...)."
            )
        if not caller.may_see(row):
            raise no_such_task(task_id)
        accepts = request.headers.get("accept", "")
        from_form = edge.media_type(request) in FORMS and "json" not in accepts
        if then and (from_form or "text/html" in accepts):
            await service.write(control.set_then, task_id, str(then))
            return Response(None, 303, {"Location": f"{base}/tasks/{task_id}/view"})
        return await answers.accepted(request, row, base, wait_of(request), admin=caller.admin)

    # The task exists by now, so a cross-site rule here would only hide it.
    return _Later(edge.guarded(service, answer, any_site=True), request)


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
