"""A task's dependencies, which FastAPI solves though there is no request."""

import asyncio
import contextlib
import contextvars
import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack
from typing import Any

from fastapi import BackgroundTasks, Depends, Request, params
from fastapi.dependencies.models import Dependant
from fastapi.dependencies.utils import get_dependant
from fastapi.exceptions import RequestValidationError

from ..errors import ConfigError, explain
from ..plumbing import solver
from ..plumbing.solver import Cache


def is_dependency(parameter: inspect.Parameter) -> bool:
    """For a parameter that `annotations.read` gave."""
    return isinstance(parameter.default, params.Depends)


def _taking(parameters: list[inspect.Parameter], function: Callable[..., Any]) -> Any:
    named = [p.replace(kind=inspect.Parameter.KEYWORD_ONLY) for p in parameters]
    function.__signature__ = inspect.Signature(named)  # type: ignore[attr-defined]
    return function


class _Lasting:
    """The `scope="lifespan"` dependencies that tasks have opened themselves, on one loop."""

    on_loops: dict[asyncio.AbstractEventLoop, "_Lasting"] = {}  # noqa: RUF012
    users = 0  # of `lifespan`. With none, as in a child process, they last as long as the process.

    def __init__(self) -> None:
        self.cache: Cache = {}
        self._lock = asyncio.Lock()
        self._opened: dict[object, asyncio.Future[None]] = {}
        self._holders: list[tuple[asyncio.Task[None], asyncio.Event, AsyncExitStack]] = []

    async def open(self, dependant: Dependant, app: object) -> None:
        opened = self._opened.get(dependant.call)
        if not opened or (opened.done() and opened.exception()):
            opened = self._opened[dependant.call] = asyncio.get_running_loop().create_future()
            stack, closing = AsyncExitStack(), asyncio.Event()
            holding = self._hold(dependant, app, stack, opened, closing)
            # Not in the attempt's context, whose variables they would keep.
            holder = asyncio.create_task(holding, context=contextvars.Context())
            self._holders.append((holder, closing, stack))
        await asyncio.shield(opened)

    async def _hold(
        self,
        dependant: Dependant,
        app: object,
        stack: AsyncExitStack,
        opened: asyncio.Future[None],
        closing: asyncio.Event,
    ) -> None:
        """One asyncio task opens and closes them, as their cancel scopes need."""
        async with self._lock:
            cache = dict(self.cache)
            try:
                await solver.solve(dependant, None, app, stack, dependency_cache=cache)
            except Exception as error:
                opened.set_exception(error)
                return await stack.aclose()
            self.cache = cache
        opened.set_result(None)
        if self.users:
            async with stack:
                await closing.wait()

    async def close(self) -> None:
        for holder, closing, _ in reversed(self._holders):
            closing.set()
            await holder


@contextlib.asynccontextmanager
async def lifespan() -> AsyncIterator[None]:
    """The last to end closes the lifespan dependencies that tasks have opened."""
    _Lasting.users += 1
    try:
        yield
    finally:
        _Lasting.users -= 1
        while _Lasting.on_loops and not _Lasting.users:
            loop, lasting = _Lasting.on_loops.popitem()
            if loop is asyncio.get_running_loop():
                await lasting.close()
            elif loop.is_running():  # a test's, which may be blocked until we return
                asyncio.run_coroutine_threadsafe(lasting.close(), loop)


class Dependencies:
    """Parameters that FastAPI fills in, with sub-dependencies, `yield` and overrides."""

    def __init__(self, parameters: list[inspect.Parameter]) -> None:
        self._dependant = get_dependant(path="", call=_taking(parameters, lambda: None))
        self._all = solver.beneath(self._dependant)
        self._lasting = [d.call for d in self._all if d.scope == "lifespan"]
        self._lent: Cache = {}

    def needing_a_request(self) -> str | None:
        """The name of a dependency that cannot be solved without a real request."""
        for d in self._all:
            fields = d.query_params + d.header_params + d.cookie_params + d.body_params
            takes_it = d.request_param_name or d.http_connection_param_name
            if takes_it or any(field.field_info.is_required() for field in fields):
                return getattr(d.call, "__name__", repr(d.call))
        return None

    def overridden(self, app: object) -> str | None:
        """The name of a dependency that the app overrides."""
        overrides = solver.overrides_of(app)
        calls = (d.call for d in self._all if d.call in overrides)
        return next((getattr(call, "__name__", repr(call)) for call in calls), None)

    def borrowers(self) -> list[params.Depends]:
        """For a route, so that an app lends the task the lifespan values that its requests get."""

        def borrower(call: Any) -> Any:
            async def borrow(value: Any = Depends(call, scope="lifespan")) -> AsyncIterator[None]:
                self._lent[call, (), "lifespan"] = value
                try:
                    yield
                finally:
                    self._lent.pop((call, (), "lifespan"), None)

            return Depends(borrow, scope="lifespan")

        return list(map(borrower, self._lasting))

    async def solve(self, stack: AsyncExitStack, app: object) -> dict[str, Any]:
        """What `yield`s is closed with `stack`."""
        stacks = dict.fromkeys(solver.STACKS, stack)
        scope = {"type": "http", "headers": [], "query_string": b"", "app": app, **stacks}
        if self._lasting:
            cache = self._lent or await self._own(app)
            scope["state"] = {"fastapi": {"lifespan_dependencies": (app, cache)}}
        background = BackgroundTasks()

        async def afterwards(failure: object, *_: object) -> None:
            if not failure:
                await background()

        try:
            values = await solver.solve(
                self._dependant, Request(scope), app, stack, background_tasks=background
            )
        except RequestValidationError as error:
            raise ConfigError(f"A dependency needs a request. {explain(error.errors())}") from None
        stack.push_async_exit(afterwards)
        return values

    async def _own(self, app: object) -> Cache:
        lasting = _Lasting.on_loops.setdefault(asyncio.get_running_loop(), _Lasting())
        await lasting.open(self._dependant, app)
        return lasting.cache
