"""Giving the code its steps' outcomes in one order, which every replay repeats.

Otherwise a race, or `as_completed`, would come out differently once all the steps are stored. The
order is that of the steps' `finished_at`.
"""

import asyncio
import bisect
import contextlib
import heapq
import itertools
from collections.abc import Iterator

from ...model.steps import StepRow
from ...plumbing.bridge import on_a_loop

Key = tuple[str, int]  # a step's name, and how often that name has come before
_TICK = 2e-6  # seconds; stored times that differ by this much are never confused
# Rounds of the event loop between two outcomes, for the code to act on the first. Each level of
# gather, wait or TaskGroup takes about two.
_ROUNDS = 12


class Order:
    def __init__(self) -> None:
        self._stored: list[float] = []
        self._given = self._latest = 0.0
        self._coming: dict[Key, float] = {}  # calls about to have an outcome, and its earliest time
        self._ready: list[tuple[float, int, int, Key, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()
        self._holder: Key | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._rounds = 0

    def load(self, rows: list[StepRow]) -> None:
        self._stored = sorted(row.finished_at for row in rows if row.finished_at)
        self._latest = self._stored[-1] if self._stored else 0.0

    def is_new(self, row: StepRow) -> bool:
        return not self._stored or (row.finished_at or 0) > self._stored[-1]

    def expect(self, key: Key, earliest: float = 0) -> None:
        """No later outcome is given until this call has had its turn, or leaves."""
        self.leave(key)
        self._coming[key] = earliest

    def leave(self, key: Key) -> None:
        self._coming.pop(key, None)
        if self._holder == key:
            self._holder = None
        if self._ready:
            self._settle()

    @contextlib.contextmanager
    def aside(self, row: StepRow) -> Iterator[None]:
        """While a call runs a function or is paused, others go ahead of it."""
        self.leave(row.key)
        try:
            yield
        finally:
            self._coming.setdefault(row.key, 0)

    def stamp(self, key: Key, time: float) -> float:
        """The time of a new outcome: after all that are stored, and all that the code has seen."""
        time = round(max(time, self._latest + _TICK), 6)
        self.expect(key, time)
        return time

    async def turn(self, row: StepRow, *, side_by_side: bool) -> None:
        """Returns when this outcome is the next. The turn is held until `leave` or `expect`."""
        time = row.finished_at or 0
        if self._holder == row.key:
            return
        skips = bisect.bisect_left(self._stored, time) > bisect.bisect(self._stored, self._given)
        # Threads have no order that could be repeated, and nor have two event loops.
        if (side_by_side or skips) and on_a_loop():
            loop = asyncio.get_running_loop()
            if loop is not self._loop and all(entry[-1].done() for entry in self._ready):
                self._loop, self._rounds = loop, 0
            if loop is self._loop:
                given: asyncio.Future[None] = loop.create_future()
                heapq.heappush(
                    self._ready, (time, row.number, next(self._arrivals), row.key, given)
                )
                self.leave(row.key)
                await given
        self._given, self._latest = max(self._given, time), max(self._latest, time)

    def _settle(self) -> None:
        counting, self._rounds = self._rounds, _ROUNDS
        if self._loop and not counting and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._count_down, self._loop)

    def _count_down(self, loop: asyncio.AbstractEventLoop) -> None:
        self._rounds = max(self._rounds - 1, 0)
        if self._rounds:
            loop.call_soon(self._count_down, loop)
            return
        while self._ready and self._ready[0][-1].done():  # its call was canceled
            heapq.heappop(self._ready)
        if self._ready and not self._holder:
            time = self._ready[0][0]
            if all(earliest > time for earliest in list(self._coming.values())):
                *_, self._holder, given = heapq.heappop(self._ready)
                self._latest = max(self._latest, time)
                given.set_result(None)
