"""Passing work and answers between threads and event loops."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import logging
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterable
from typing import Any, Generic, TypeVar

from . import log_relay, system

T = TypeVar("T")
log = logging.getLogger("longtasks")

blocking = contextvars.ContextVar("longtasks.blocking", default=False)


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that awaits only `Reply`s, on this thread. All sync forms are this."""
    token = blocking.set(True)
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    finally:
        blocking.reset(token)
    coroutine.close()
    raise RuntimeError("This call needs an event loop: await its async form.")


def on_a_loop() -> bool:
    return asyncio._get_running_loop() is not None


class Reply(Generic[T]):
    """An answer that another thread gives. Under `run_blocking`, awaiting it blocks."""

    __slots__ = ("future", "loop")

    def __init__(self) -> None:
        self.loop = None if blocking.get() else asyncio.get_running_loop()
        self.future: Any = self.loop.create_future() if self.loop else concurrent.futures.Future()

    def __await__(self) -> Generator[Any, None, T]:
        return self.future.__await__() if self.loop else self._block()

    def _block(self) -> Generator[Any, None, T]:
        yield from ()
        return self.future.result()  # type: ignore[no-any-return]

    async def within(self, timeout: float | None, otherwise: T) -> T:
        if timeout is None:
            return await self
        if self.loop is None:
            concurrent.futures.wait([self.future], timeout)
            return await self if self.future.done() else otherwise
        timer = self.loop.call_later(timeout, _set_all, [(self.future, otherwise)])
        try:
            return await self
        finally:
            timer.cancel()

    def give(self, value: T | BaseException) -> None:
        settle([(self, value)])


Waits = set[Reply[Any]]  # replies that are being awaited, so that the set's owner can end them


def settle(answers: Iterable[tuple[Reply[Any], object]]) -> None:
    """Gives many answers with one wake-up for each loop. An exception is raised in the waiter."""
    by_loop: dict[asyncio.AbstractEventLoop | None, list[tuple[Any, object]]] = {}
    for reply, value in answers:
        by_loop.setdefault(reply.loop, []).append((reply.future, value))
    for loop, group in by_loop.items():
        if loop is None:
            _set_all(group)
        else:
            with contextlib.suppress(RuntimeError):  # the loop is closed, so nobody waits
                loop.call_soon_threadsafe(_set_all, group)


def _set_all(group: Iterable[tuple[Any, Any]]) -> None:
    for future, value in group:
        try:
            if isinstance(value, BaseException):
                future.set_exception(value)
            else:
                future.set_result(value)
        except (asyncio.InvalidStateError, concurrent.futures.InvalidStateError):
            pass  # the waiter has given up, or has another answer


class Mailbox:
    """Calls functions on a loop, in order, from any thread, with one wake-up for each burst."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self._letters: deque[tuple[Callable[..., object], tuple[Any, ...]]] = deque()
        self._rung = False
        self._context = contextvars.Context()  # or the first sender's would leak to the rest

    def post(self, function: Callable[..., object], *args: Any) -> None:
        self._letters.append((function, args))
        if not self._rung:
            self._rung = True
            with contextlib.suppress(RuntimeError):  # the loop is closed
                self.loop.call_soon_threadsafe(self.deliver, context=self._context)

    def deliver(self) -> None:
        self._rung = False
        while self._letters:
            function, args = self._letters.popleft()
            try:
                function(*args)
            except Exception:
                log.exception("Internal error in %r", function)


async def flush_logs(timeout: float) -> None:
    """Waits until the host's handlers have had what a `LoopThread` has logged."""
    if log_relay.behind():
        reply: Reply[None] = Reply()
        log_relay.after_all(lambda: reply.give(None))
        await reply.within(timeout, None)


class LoopThread:
    """An event loop on a daemon thread, where none of the host's logging handlers runs."""

    def __init__(self, name: str) -> None:
        log_relay.cover_loggers()
        self.loop = system.new_event_loop()
        self.mailbox = Mailbox(self.loop)
        self.post = self.mailbox.post
        self._tasks: set[asyncio.Task[Any]] = set()
        self._thread = threading.Thread(target=self._serve, name=name, daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        log_relay.protect_this_thread()
        with asyncio.Runner(loop_factory=lambda: self.loop):
            self.loop.run_forever()

    def spawn(self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Starts a task and keeps it from the garbage collector. Call it on the loop."""
        task = self.loop.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def run(self, function: Callable[..., Awaitable[T]], *args: Any) -> Reply[T]:
        """Awaits a function on the loop, for a caller on any thread."""
        reply: Reply[T] = Reply()

        async def answer() -> None:
            try:
                reply.give(await function(*args))
            except Exception as error:
                reply.give(error)

        self.post(lambda: self.spawn(answer()))
        return reply

    def stop(self) -> None:
        self.post(self.loop.stop)
        if threading.current_thread() is not self._thread:
            self._thread.join()
