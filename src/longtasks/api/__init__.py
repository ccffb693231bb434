"""The HTTP routes. They only translate: the operations live below, shared with Python callers."""

import functools
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

from fastapi import APIRouter, Depends, Request, Response

from ..model.views import Task
from ..runtime import Runtime
from ..scheduler.manager import Jobs
from ..tasks.definition import Definition
from ..tasks.service import Service
from . import accepted, admin, edge, follow, ops, pages, prefixes, view
from . import jobs as job_routes
from .answers import WAIT_PARAMETER, Answers, wait_of
from .auth import Auth
from .events import LAST_EVENT_PARAMETER, Events
from .start import START_PARAMETERS, Starts

_ID_PARAMETER = {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}


class Api:
    def __init__(
        self,
        service: Service,
        jobs: Jobs,
        runtime: Callable[[], Runtime | None],
        lifespan: Callable[[Any], AbstractAsyncContextManager[None]],
        user: Any,
        admin_check: Any,
    ) -> None:
        self.auth = auth = Auth(service, user, admin_check)
        answers = Answers(service, runtime)
        self._starts = Starts(service, auth, answers)
        self.accepted = functools.partial(accepted.respond, service, answers)

        @asynccontextmanager
        async def hosted(app: Any) -> AsyncIterator[None]:
            answers.webhook_prefix.watch(getattr(app, "router", app), getattr(app, "root_path", ""))
            async with lifespan(app):
                yield

        self.router = APIRouter(lifespan=hosted)
        route_class = edge.route_class(service)

        def group(tag: str, *dependencies: Any) -> APIRouter:
            # FastAPI skips a whole included router when the start of the path does not match.
            router = APIRouter(
                route_class=route_class,
                tags=[tag],
                responses=edge.PROBLEMS,
                dependencies=dependencies,
                generate_unique_id_function=lambda route: f"longtasks_{route.name}",
            )
            self.router.include_router(router)
            return router

        async def get_task(request: Request) -> Response:
            row, caller = await auth.task(request)
            if request.scope["query_string"]:
                row = await answers.after_wait(request, row, wait_of(request))
            return answers.task(row, edge.base_of(request), admin=caller.admin)

        async def watch_task(request: Request) -> Response:
            row, caller = await auth.task(request)
            last_id = request.headers.get("last-event-id", "")
            return Events(service, answers, row, edge.base_of(request), caller.admin, last_id)

        async def client_module(request: Request) -> Response:
            return pages.asset("client.js")

        prefixes.mark(poll := edge.guarded(service, get_task), service, auth)
        # The busiest routes come first and read their own parameters, which halves their cost.
        add = self.router.add_api_route
        add("/tasks/client.js", edge.guarded(service, client_module), include_in_schema=False)
        add(
            "/tasks/{id}",
            poll,
            name="longtasks.get_task",
            operation_id="longtasks_get_task",
            summary="Get Task",
            tags=["tasks"],
            response_model=Task,
            responses=edge.PROBLEMS,
            openapi_extra={"parameters": [_ID_PARAMETER, WAIT_PARAMETER]},
        )
        start = edge.guarded(service, self._starts.start)
        add(
            "/tasks/{name}",
            start,
            methods=["POST"],
            include_in_schema=False,
            openapi_extra={"parameters": START_PARAMETERS},
        )
        add(
            "/tasks/{id}/events",
            edge.guarded(service, watch_task),
            operation_id="longtasks_watch_task",
            summary="Watch Task",
            description="Server-sent events: `task` at each change, and `output` for each `emit`.",
            tags=["tasks"],
            response_class=Response,
            responses={200: {"content": {"text/event-stream": {}}}, **edge.PROBLEMS},
            openapi_extra={"parameters": [_ID_PARAMETER, LAST_EVENT_PARAMETER]},
        )

        self._for_clients = group("tasks")
        follow.add_routes(self._for_clients, service, auth, answers)
        pages.add_asset_route(self._for_clients)
        view.add_routes(self._for_clients, service, auth)
        admin.add_routes(group("admin", Depends(auth.admin)), service, answers, self._starts)
        job_routes.add_routes(group("jobs"), service, jobs, auth, answers)
        ops.add_routes(operations := group("ops"), service, auth, answers)
        pages.add_dashboard_routes(operations, auth)
        for definition in service.types.values():
            self.expose(definition)

    def expose(self, definition: Definition) -> None:
        if definition.options.expose is not False:
            self._starts.expose(definition, self._for_clients)
