"""Threads for tasks, apart from the server's own pool so that slow tasks cannot starve it."""

import queue
import threading
from collections import deque
from collections.abc import Callable


class Threads:
    """Unbounded, since the slots set the bound; and daemons, so that stuck code blocks no exit."""

    def __init__(self) -> None:
        self._work: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._idle: deque[None] = deque()  # a token for each thread that is free

    def run(self, function: Callable[[], None]) -> None:
        try:
            self._idle.pop()
        except IndexError:
            threading.Thread(target=self._serve, name="longtasks-task", daemon=True).start()
        self._work.put(function)

    def _serve(self) -> None:
        while function := self._work.get():
            function()
            del function  # or it would keep its arguments and result alive while idle
            self._idle.append(None)
        self._work.put(None)

    def close(self) -> None:
        self._work.put(None)
