"""A pool of threads that grows as it is needed."""

import contextlib
import contextvars
import queue
import threading
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar, TypeVarTuple

from .bridge import Reply

T = TypeVar("T")
Args = TypeVarTuple("Args")
_Work = tuple[contextvars.Context, Callable[[Any], None], Callable[..., Any], tuple[Any, ...]]


class Threads:
    """The caller sets the bound. They are daemons, so that stuck code blocks no exit.

    While work waits, one thread is free for it, so no work waits for other work. Only one, so that
    a burst of quick calls is served by a few threads, and not by a new one for each.
    """

    def __init__(self) -> None:
        self._pool = _Pool()

    def run(
        self,
        variables: contextvars.Context,
        then: Callable[[T | BaseException], None],
        function: Callable[[*Args], T],
        *args: *Args,
    ) -> None:
        """`then` gets the function's value, or what it raised. Both run with the variables."""
        pool = self._pool
        pool.waiting.put((variables, then, function, args))
        if not pool.free:
            pool.grow()

    async def call(self, function: Callable[[], T]) -> T:
        """As `asyncio.to_thread`, whose few threads the application needs for itself."""
        reply: Reply[list[list[T] | BaseException]] = Reply()
        variables = contextvars.copy_context()
        # In a list, so that whatever it returns or raises travels as a value.
        self.run(variables, lambda ended: reply.give([ended]), lambda: [function()])
        (ended,) = await reply
        if isinstance(ended, BaseException):
            raise ended
        return ended[0]

    def close(self) -> None:
        """Its threads end once they are idle. Later work gets new ones."""
        pool, self._pool = self._pool, _Pool()
        pool.waiting.put(None)


class _Pool:
    """Whoever adds work or takes some looks at `free` afterwards, so one of them sees the need."""

    def __init__(self) -> None:
        self.waiting: queue.SimpleQueue[_Work | None] = queue.SimpleQueue()
        self.free: deque[None] = deque()  # a token for each thread that is idle or starting

    def grow(self) -> None:
        while not (self.free or self.waiting.empty()):
            self.free.append(None)
            try:
                return threading.Thread(None, self._serve, "longtasks-task", daemon=True).start()
            except RuntimeError as error:  # the system has no thread to give
                self.free.pop()
                with contextlib.suppress(queue.Empty):
                    if not (work := self.waiting.get_nowait()):
                        return self.waiting.put(None)
                    work[0].run(work[1], error)

    def _serve(self) -> None:
        while work := self.waiting.get():
            self.free.pop()
            if not self.free:
                self.grow()
            work[0].run(_do, work)
            del work  # or it would keep its arguments alive while idle
            self.free.append(None)
        self.waiting.put(None)


def _do(work: _Work) -> None:
    _, then, function, args = work
    try:
        value = function(*args)
    except BaseException as error:
        return then(error)
    then(value)
