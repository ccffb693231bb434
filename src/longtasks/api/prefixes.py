"""Where the host has included the router, for URLs that are made outside our own routes."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any
from urllib.parse import quote

from fastapi.routing import RouteContext, iter_route_contexts
from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from ..tasks.service import Service

_requests: ContextVar[Sequence[Scope]] = ContextVar("longtasks.requests", default=())


def walk(routes: Sequence[Any], base: str = "") -> Iterator[tuple[str, RouteContext]]:
    """Every route with its whole path, through included routers and mounts."""
    for route in iter_route_contexts(routes):
        path = base + (route.path_format or "")
        if mounted := getattr(route, "routes", None):
            yield from walk(mounted, path.removesuffix("/{path}"))
        else:
            yield path, route


def mark(get_task: Any, service: Service, auth: object) -> None:
    """Lets `routers` find a router, wherever the host includes it, by its GET /tasks/{id}."""
    get_task.longtasks = service, auth


def routers(routes: Sequence[Any], service: Service) -> dict[str, Any]:
    """The `Auth` of each router, by its prefix, which may have parameters: /teams/{team}."""
    found: dict[str, Any] = {}
    for path, route in walk(routes):
        owner, auth = getattr(route.endpoint, "longtasks", (None, None))
        if owner is service:
            found.setdefault(path.removesuffix("/tasks/{id}"), auth)
    return found


def nearest(prefixes: Iterable[str], root: str, scope: Scope) -> tuple[str, str] | None:
    """The longest prefix that the request shares, or else the first that its parameters can fill.

    Returns it as it is written, and as the start of a URL.
    """
    filled = {}
    for prefix in prefixes:
        with contextlib.suppress(KeyError):
            filled[prefix] = root + prefix.format_map(scope.get("path_params", {}))
    if not filled:
        return None
    path = scope.get("path", "")
    best = max(filled, key=lambda p: path.startswith(f"{filled[p]}/") * (1 + len(filled[p])))
    return best, quote(filled[best])


def outermost_root(scope: Scope) -> str:
    return str(scope.get("app_root_path", scope.get("root_path", "")))


class _NoteRequests:
    """Tells `enqueue`, which is given no request, which one it is called in."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        current = [] if scope["type"] == "lifespan" else [scope]
        token = _requests.set(current)
        try:
            await self._app(scope, receive, send)
        finally:
            current.clear()  # a coroutine that outlives the request may go on to work for others
            _requests.reset(token)


class WebhookPrefix:
    """Finds the prefix for the webhook of a task that the host's own code starts."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._router: Router | None = None
        self._prefixes: list[str] = []
        self._root = ""

    def watch(self, router: object, root: str = "") -> None:
        """Takes the host's outermost router. An application with no webhooks is left alone."""
        if router is self._router or not isinstance(router, Router):
            return
        if self._service.settings.webhook_secret:
            self._router, self._root = router, root
            self._prefixes = list(routers(router.routes, self._service))
            # An included router cannot add middleware, and the app takes none once it has started.
            if not isinstance(router.middleware_stack, _NoteRequests):
                router.middleware_stack = _NoteRequests(router.middleware_stack)
            self._service.base = self._current

    def _current(self) -> str:
        scope = next(iter(_requests.get()), {})
        found = nearest(self._prefixes, outermost_root(scope) if scope else self._root, scope)
        return found[1] if found else ""
