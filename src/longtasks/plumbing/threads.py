"""A pool of threads that grows as it is needed."""

import queue
import threading
from collections import deque
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class Threads:
    """The caller sets the bound. They are daemons, so that stuck code blocks no exit."""

    def __init__(self) -> None:
        self._work: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._idle: deque[None] = deque()  # a token for each thread that is free

    def run(self, function: Callable[[], T], then: Callable[[T | BaseException], None]) -> None:
        """`then` gets the function's value, or what it raised."""

        def work() -> None:
            try:
                value = function()
            except BaseException as error:
                return then(error)
            then(value)

        try:
            self._idle.pop()
        except IndexError:
            try:
                threading.Thread(target=self._serve, name="longtasks-task", daemon=True).start()
            except RuntimeError as error:  # the system has no thread to give
                return then(error)
        self._work.put(work)

    def _serve(self) -> None:
        while function := self._work.get():
            function()
            del function  # or it would keep its arguments and result alive while idle
            self._idle.append(None)
        self._work.put(None)

    def close(self) -> None:
        self._work.put(None)
