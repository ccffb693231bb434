"""The HTTP routes. They only translate: the operations live below, shared with Python callers."""

import functools
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

from fastapi import APIRouter, Depends, Request, Response

from ..model.records import TaskRow
from ..model.views import Task
from ..runtime import Runtime
from ..scheduler.manager import Jobs
from ..tasks.access import Caller
from ..tasks.definition import Definition
from ..tasks.service import Service
from . import (
    accepted,
    admin,
    edge,
    follow,
    ops,
    pages,
    prefixes,
    responses,
    task_types,
    view,
)
from . import jobs as job_routes
from .answers import WAIT_PARAMETER, Answers, wait_of
from .auth import Auth
from .events import LAST_EVENT_PARAMETER, Events
from .routing import Route, route_class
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
        self._service = service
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
        owner, check = auth.user_question, auth.admin_check
        of_admins = (check,) if check else ()
        for_anyone = route_class(service, ())
        for_clients = route_class(service, auth.questions, owner)
        for_admins = route_class(service, of_admins, check)

        def group(tag: str, kind: type[Route], *dependencies: Any) -> APIRouter:
            # FastAPI skips a whole included router when the start of the path does not match.
            router = APIRouter(route_class=kind, tags=[tag], dependencies=dependencies)
            self.router.include_router(router)
            return router

        async def get_task(request: Request) -> Response:
            row, caller = await auth.task(request)
            if request.scope["query_string"] and (wait := wait_of(request)) and not row.finished:
                return responses.Later(after_wait, request, row, wait, caller)
            return await answers.polled(row, edge.base_of(request), caller.admin)

        async def after_wait(
            request: Request, row: TaskRow, wait: float, caller: Caller
        ) -> Response:
            row = await answers.after_wait(request, row, wait)
            return await answers.polled(row, edge.base_of(request), caller.admin)

        async def watch_task(request: Request) -> Response:
            row, caller = await auth.task(request)
            last_id = request.headers.get("last-event-id", "")
            return Events(service, answers, row, edge.base_of(request), caller.admin, last_id)

        async def client_module(request: Request) -> Response:
            return pages.asset("client.js")

        prefixes.mark(get_task, service, auth)
        # The busiest routes come first and read their own parameters, which halves their cost.
        add = self.router.add_api_route
        add(
            "/tasks/client.js",
            client_module,
            include_in_schema=False,
            route_class_override=for_anyone,
        )
        add(
            "/tasks/{id}",
            get_task,
            route_class_override=for_clients,
            name="longtasks.get_task",
            operation_id="longtasks_get_task",
            summary="Get Task",
            tags=["tasks"],
            response_model=Task,
            openapi_extra={"parameters": [_ID_PARAMETER, WAIT_PARAMETER]},
        )
        add(
            "/tasks/{name}",
            self._starts.start,
            route_class_override=route_class(service, auth.questions, last=self._starts.check_of),
            methods=["POST"],
            include_in_schema=False,
            openapi_extra={"parameters": START_PARAMETERS},
        )
        add(
            "/tasks/{id}/events",
            watch_task,
            route_class_override=for_clients,
            description="Server-sent events: `task` at each change, and `output` for each `emit`.",
            tags=["tasks"],
            response_class=Response,
            responses={200: {"content": {"text/event-stream": {}}}},
            openapi_extra={"parameters": [_ID_PARAMETER, LAST_EVENT_PARAMETER]},
        )

        self._for_clients = group("tasks", for_clients)
        follow.add_routes(self._for_clients, service, auth, answers)
        view.add_routes(self._for_clients, service, auth)
        admin.add_routes(
            group("admin", for_admins, Depends(auth.admin)), service, answers, self._starts
        )
        job_routes.add_routes(group("jobs", for_admins), service, jobs, auth, answers)
        ops.add_health_route(public := group("ops", for_anyone), answers)
        pages.add_asset_route(public)
        task_types.add_routes(group("ops", for_admins, Depends(auth.admin)), service)
        ops.add_routes(for_operators := group("ops", for_admins), service, auth, answers)
        pages.add_dashboard_routes(for_operators, auth)
        for definition in service.types.values():
            self.expose(definition)

    def expose(self, definition: Definition) -> None:
        if definition.options.expose is not False:
            self._starts.expose(definition, self._for_clients)
        dependencies = definition.signature.dependencies
        borrowers = dependencies and not definition.in_child and dependencies.borrowers()
        if borrowers and self._service.settings.run_tasks:
            # Never reached, behind the start. FastAPI finds lifespan dependencies by their routes.
            self._for_clients.add_api_route(
                f"/tasks/{definition.name}",
                lambda: None,
                methods=["POST"],
                dependencies=borrowers,
                include_in_schema=False,
            )
