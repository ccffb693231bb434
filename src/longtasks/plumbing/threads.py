"""A pool of threads that grows as it is needed."""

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
    """The caller sets the bound. They are daemons, so that stuck code blocks no exit."""

    def __init__(self) -> None:
        self._work: queue.SimpleQueue[_Work | None] = queue.SimpleQueue()
        self._idle: deque[None] = deque()  # a token for each thread that is free

    def run(
        self,
        variables: contextvars.Context,
        then: Callable[[T | BaseException], None],
        function: Callable[[*Args], T],
        *args: *Args,
    ) -> None:
        """`then` gets the function's value, or what it raised. Both run with the variables."""
        waiting, idle = self._work, self._idle
        try:
            idle.pop()
        except IndexError:
            try:
                threading.Thread(
                    None, _serve, "longtasks-task", (waiting, idle), daemon=True
                ).start()
            except RuntimeError as error:  # the system has no thread to give
                return variables.run(then, error)
        waiting.put((variables, then, function, args))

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
        work, self._work, self._idle = self._work, queue.SimpleQueue(), deque()
        work.put(None)


def _serve(waiting: queue.SimpleQueue[_Work | None], idle: deque[None]) -> None:
    while work := waiting.get():
        work[0].run(_do, work)
        del work  # or it would keep its arguments alive while idle
        idle.append(None)
    waiting.put(None)


def _do(work: _Work) -> None:
    _, then, function, args = work
    try:
        value = function(*args)
    except BaseException as error:
        return then(error)
    then(value)
