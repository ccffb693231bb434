"""`LongTasks`: the thin front that applications use."""

import asyncio
import contextlib
import inspect
import signal
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from datetime import datetime
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Literal,
    ParamSpec,
    Protocol,
    Self,
    TypeVar,
    Unpack,
    overload,
)

from fastapi import APIRouter, Request, Response

from .errors import ConfigError, InvalidInput, show, suggest
from .model.jobs import JobFields
from .model.names import OwnerId
from .model.records import StatusName, TaskFilter
from .model.views import TaskPage, as_task
from .plumbing.callables import name_of
from .plumbing.durations import Duration, Interval
from .plumbing.origins import Declared, Origin
from .scheduler.manager import Jobs
from .settings import Settings
from .tasks import dependencies, operations
from .tasks.context import Context
from .tasks.definition import Definition, TypeKeywords, parse
from .tasks.handles import Handle, TaskType
from .tasks.service import Service

# Imported when they are used: a child process or a script that only enqueues starts without them.
if TYPE_CHECKING:
    from .api import Api
    from .runtime import LocalTimer, Runtime

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])
Async = Coroutine[Any, Any, R]


class Decorator(Protocol):
    """Keeps the function's parameters, less `Context`, and its result type."""

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, function: Callable[Concatenate[Context, P], Async[R]], /
    ) -> TaskType[P, R, Callable[Concatenate[Context, P], Async[R]]]: ...
    @overload
    def __call__(
        self, function: Callable[Concatenate[Context, P], R], /
    ) -> TaskType[P, R, Callable[Concatenate[Context, P], R]]: ...
    @overload
    def __call__(
        self, function: Callable[P, Async[R]], /
    ) -> TaskType[P, R, Callable[P, Async[R]]]: ...
    @overload
    def __call__(self, function: Callable[P, R], /) -> TaskType[P, R, Callable[P, R]]: ...


class TaskDecorator(Protocol):
    """`@tasks.task`, with or without options."""

    @overload
    def __call__(self, /, **options: Unpack[TypeKeywords]) -> Decorator: ...
    @overload
    def __call__(  # type: ignore[overload-overlap]
        self,
        function: Callable[Concatenate[Context, P], Async[R]],
        /,
        **options: Unpack[TypeKeywords],
    ) -> TaskType[P, R, Callable[Concatenate[Context, P], Async[R]]]: ...
    @overload
    def __call__(
        self, function: Callable[Concatenate[Context, P], R], /, **options: Unpack[TypeKeywords]
    ) -> TaskType[P, R, Callable[Concatenate[Context, P], R]]: ...
    @overload
    def __call__(
        self, function: Callable[P, Async[R]], /, **options: Unpack[TypeKeywords]
    ) -> TaskType[P, R, Callable[P, Async[R]]]: ...
    @overload
    def __call__(
        self, function: Callable[P, R], /, **options: Unpack[TypeKeywords]
    ) -> TaskType[P, R, Callable[P, R]]: ...


class JobKeywords(TypeKeywords, total=False):
    title: str
    args: dict[str, Any]
    every: Duration
    cron: str
    timezone: str
    count_from: Literal["schedule", "finish", "success"]
    start_at: datetime | Duration
    end_at: datetime | str
    missed: Literal["once", "all", "skip"]
    overlap: Literal["skip", "wait", "allow"]
    serial: bool
    disable_after: int
    paused: bool


def _is_generator(function: object) -> bool:
    return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)


def _check_hook(function: Callable[..., object], takes: str, *args: object) -> None:
    try:
        inspect.signature(function).bind(*args)
    except TypeError:
        raise ConfigError(f"The hook {name_of(function)} must take {takes}. Change it.") from None


class LongTasks:
    """Task types, jobs and their store. Any setting may be a keyword. It opens nothing until used.

    `lifespan` is an async context manager's function, for what a worker must set up. It may take
    this object as its argument.

    `async with tasks:` runs a worker and the scheduler, with no HTTP. In a web app, the router does
    that. The attribute `jobs` is a `Jobs`.
    """

    def __init__(
        self,
        *,
        lifespan: Callable[..., AbstractAsyncContextManager[Any]] | None = None,
        **settings: Any,
    ) -> None:
        self._service = Service()
        self._service.configure(settings)
        self._lifespan = lifespan
        self._timers: list[LocalTimer] = []
        self._added: list[tuple[Origin, list[Any], object]] = []
        self._job_origins: dict[str, Origin] = {}
        self._apis: list[Api] = []
        self._runtime: Runtime | None = None
        self._entered: list[AsyncExitStack] = []
        self.jobs = Jobs(self._service)

    @property
    def settings(self) -> Settings:
        """The settings in force, with durations in seconds."""
        return self._service.settings

    def configure(self, **settings: Any) -> None:
        """Changes settings, whenever longtasks is stopped."""
        self._service.configure(self._service.keywords | settings)

    # Declaring

    @property
    def task(self) -> TaskDecorator:
        """Registers a function as a `TaskType`: `@tasks.task`, or `@tasks.task(retries=2)`."""
        return self._task

    def _task(self, function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
        if function is None:
            return lambda function: self._task(function, **options)
        definition = Definition(function, options)
        for other in definition.follow_ups.values():
            if other.name not in self._service.types:
                raise ConfigError(
                    f"Task {definition.name}: declare {other.name} on this LongTasks."
                )
        for other in self._service.types.values():
            definition.check_beside(other)
        self._service.types[definition.name] = definition
        for api in self._apis:
            api.expose(definition)
        return TaskType(self._service, definition)

    def job(self, misused: None = None, /, **options: Unpack[JobKeywords]) -> Decorator:
        """Registers a function as a task type, and declares a job of the same name that runs it."""
        if misused is not None:
            raise ConfigError('Give a job its schedule by name: @tasks.job(every="15m").')
        known = JobKeywords.__annotations__
        for unknown in options.keys() - known.keys():
            raise ConfigError(f"A job has no option {unknown!r}. {suggest(unknown, known)}")
        for_type = {k: v for k, v in options.items() if k in TypeKeywords.__annotations__}
        fields = {k: v for k, v in options.items() if k not in for_type}

        def declare(function: Any) -> Any:
            registered = isinstance(function, TaskType) and function._service is self._service
            name = options.get("name") or (function.name if registered else name_of(function))
            parse(JobFields, fields, f"Job {name}", ConfigError)
            origin = Origin.here()
            if name in self._job_origins and not origin.repeats(self._job_origins[name]):
                raise ConfigError(f"There is already a job {name!r}. Pass another name=.")
            task = function if registered and not for_type else self._task(function, **for_type)
            self._job_origins[task.name] = origin
            self.jobs.in_code[task.name] = {**fields, "task": task.name}
            return task

        return declare

    def on(self, event: Literal["started", "finished", "process_started"]) -> Callable[[F], F]:
        """Registers a hook that gets the `Task`. One that raises is logged and changes nothing.

        `process_started` gets nothing, and runs once in each child process, before its first task.
        """
        hooks = self._service.hooks
        if event not in (events := [*hooks, "process_started"]):
            raise ConfigError(f"There is no event {show(event)}. {suggest(str(event), events)}")

        def register(function: F) -> F:
            if event in hooks:
                self._add_once(hooks[event], function)
            else:
                if _is_generator(function):
                    raise ConfigError(
                        f"The hook {name_of(function)} would never run. Drop `yield`."
                    )
                _check_hook(function, "no arguments")
                self._add_once(self._service.process_started, Declared(function, Origin.here()))
            return function

        return register

    def around(self, function: F) -> F:
        """Registers a generator that takes the `Context`. Each task's code runs at its `yield`."""
        if not _is_generator(function):
            raise ConfigError(
                f"@tasks.around needs a generator, which {show(name_of(function))} is not. Write "
                "`yield` where the task should run, and use no @contextmanager."
            )
        _check_hook(function, "one argument, `ctx`", None)
        self._add_once(self._service.around, Declared(function, Origin.here()))
        return function

    def each_process(self, *, every: Duration) -> Callable[[F], F]:
        """Calls a function on a local timer in every process, and once more at shutdown."""
        period = Interval.parse(every).rough

        def register(function: F) -> F:
            self._add_once(self._timers, (function, period))
            return function

        return register

    def _add_once(self, items: list[Any], item: object) -> None:
        """Replaces what the same line added when its file ran under another name."""
        origin = Origin.here()
        for entry in self._added[:]:
            earlier, its_list, stale = entry
            if its_list is items and origin.repeats(earlier):
                items.remove(stale)
                self._added.remove(entry)
        items.append(item)
        self._added.append((origin, items, item))

    # Following tasks

    def handle(self, task_id: str) -> Handle[Any]:
        """The handle of a task that exists. An unknown id raises `NotFound` once it is used."""
        return Handle(self._service, str(task_id))

    async def list(
        self,
        *,
        status: StatusName | Sequence[StatusName] | None = None,
        name: str | None = None,
        owner: OwnerId | None = None,
        job: str | None = None,
        parent: str | None = None,
        queue: str | None = None,
        q: str | None = None,
        cause: str | None = None,
        created_after: datetime | str | None = None,
        created_before: datetime | str | None = None,
        cursor: str | None = None,
        limit: int = 50,
    ) -> TaskPage:
        """Newest first, without arguments or results. A search may give no items and a `next`."""
        given = {"name": name, "owner": owner, "job": job, "parent": parent, "queue": queue}
        times = {"created_after": created_after, "created_before": created_before}
        given |= {"q": q, "cause": cause}
        match = parse(TaskFilter, {"status": status or [], **given, **times}, "Tasks", InvalidInput)
        rows, following, searched = await operations.page(self._service, match, cursor, limit)
        return TaskPage(items=[as_task(row) for row in rows], next=following, searched=searched)

    # HTTP

    def router(self, *, user: Any = None, admin: Any = None) -> APIRouter:
        """The routes under /tasks, /jobs and /ops. Including it starts longtasks with the app.

        `user` is a dependency that returns the owner's id; `admin` one that passes for admins.
        """
        from .api import Api

        api = Api(self._service, self.jobs, lambda: self._runtime, self._running, user, admin)
        self._apis.append(api)
        return api.router

    def accepted(
        self, request: Request, handle: Handle[Any], *, then: str | None = None
    ) -> Response:
        """Answers as `POST /tasks/{name}` does.

        With `then`, a form is sent to the task's page, which goes on to that URL on success.
        """
        if not self._apis:
            raise ConfigError("accepted() needs the routes: app.include_router(tasks.router()).")
        return self._apis[-1].accepted(request, handle, then)

    # Running

    @contextlib.asynccontextmanager
    async def _running(self, app: object = None, *, stepped: bool = False) -> AsyncIterator[None]:
        from .runtime import Runtime

        if self._runtime:  # a second router, or an app that starts under the test kit
            async with self._runtime.hosted_by(app):
                yield
            return
        async with AsyncExitStack() as stack:
            if self._lifespan:
                takes_us = inspect.signature(self._lifespan).parameters
                await stack.enter_async_context(self._lifespan(*[self] if takes_us else []))
            await stack.enter_async_context(dependencies.lifespan())
            self._runtime = await stack.enter_async_context(
                Runtime.running(self._service, self.jobs, self._timers, app, stepped=stepped)
            )
            stack.callback(setattr, self, "_runtime", None)
            yield

    async def __aenter__(self) -> Self:
        """Runs a worker and the scheduler, with no HTTP."""
        stack, task = AsyncExitStack(), asyncio.current_task()
        signals: list[int] = []
        # SIGTERM with no handler of its own still ends the process, but only after an orderly stop.
        stack.callback(lambda: signal.raise_signal(signals[0]) if signals else None)
        await stack.enter_async_context(self._running())
        assert self._runtime and task

        def leave(number: int) -> None:
            if not signals:
                signals.append(number)
                task.cancel()

        self._runtime.on_signal = leave
        self._entered.append(stack)
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._entered.pop().aclose()
