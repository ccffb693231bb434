"""Keeping the store prompt while tasks compute, by seeing that it gets the GIL."""

import asyncio
import math
import time
from collections.abc import Callable, Collection

from ..plumbing import gil
from ..store.store import Store
from .host import Host
from .watchdog import STALLED_AFTER, Watchdog

_TICK = 0.1  # seconds between looks at the process
_FLOWING = 500  # calls a second; a store that serves more is not short of the GIL
_FEW = 8  # threads; with more, a call takes so long that the store is hardly ever idle
_LATE = 0.004  # seconds for each thread; a tick that is later than that has been starved
_WARY = 30  # seconds for which the shortest interval stays after starvation
_SLICE = 0.001  # seconds for which a busy loop runs between its chances to stand aside
_BREATH_EVERY = 0.005  # seconds between pauses for a store whose own timers may be due


class _Flow:
    def __init__(self, store: Store) -> None:
        self._store, self._served, self._since = store, store.served, time.monotonic()

    def is_flowing(self) -> bool:
        """Since the last time that this was asked."""
        served, since = self._served, self._since
        self._served, self._since = self._store.served, time.monotonic()
        return self._served - served > _FLOWING * (self._since - since)


class Sharing:
    """It acts only while attempts run, and backs off while the store is plainly keeping up.

    `running` gives the attempts whose code is in this process, each with whether it has a thread.
    """

    def __init__(self, store: Store, host: Host, running: Callable[[], dict[object, bool]]) -> None:
        self._store, self._host, self._running = store, host, running
        self._watchdog = Watchdog(host)
        self._watching: asyncio.Task[None] | None = None
        self._intervals = gil.DEFAULT, gil.DEFAULT
        self._began = False  # whether an attempt has started since the last tick
        self._flows_from = math.inf  # calls served, from which the first tick's verdict is known

    def begin(self) -> None:
        """Called before an attempt's code starts, since afterwards we might not get to run."""
        self._began = True
        if not self._watching:
            self._wish(gil.SHORTEST, gil.SHORTEST)
            now = time.monotonic()
            self._watching = self._store.keep_running(lambda: self._watch(now))
            self._watching.add_done_callback(self._end)
            self._host.mailbox.post(self._watch_loop, self._watching, _Flow(self._store))
            self._flows_from = self._store.served + _FLOWING * _TICK
        elif self._store.served > self._flows_from:
            self._flows_from = math.inf
            self._wish(gil.MODERATE, gil.MODERATE)

    def _end(self, _: object) -> None:
        self._watching = None
        self._wish(gil.DEFAULT, gil.DEFAULT)
        if self._running() and not self._store.closing:  # one began just as the watch ended
            self.begin()

    async def _watch(self, now: float) -> None:
        flow, wary_until = _Flow(self._store), 0.0
        earlier: Collection[object] = ()
        while True:
            due = now + _TICK
            if (rest := due - time.monotonic()) > 0:  # a stall may have come before this began
                await asyncio.sleep(rest)
            running, began, self._began = self._running(), self._began, False
            now, threads, self._flows_from = time.monotonic(), sum(running.values()), math.inf
            if now - due > STALLED_AFTER:
                self._watchdog.stalled(now - due, running or earlier)
            if not (running or began):
                return
            if now - due > _LATE * (threads + 5):
                wary_until = now + _WARY
            if flow.is_flowing():  # a short interval would only make our own threads take turns
                interval = gil.DEFAULT if running.keys().isdisjoint(earlier) else gil.MODERATE
                self._wish(interval, interval)
            elif threads <= 1 or now < wary_until:  # one thread has nobody to take turns with
                self._wish(gil.SHORTEST, gil.SHORTEST)
            else:
                self._wish(gil.MODERATE, gil.SHORTEST if threads <= _FEW else gil.SHORT)
            self._watchdog.check()
            earlier = running

    def _wish(self, idle: int, in_demand: int) -> None:
        """The intervals for while the store is idle, and for while calls wait for it."""
        self._intervals = idle, in_demand
        follow = None if idle == in_demand else self._follow_demand
        self._store.writer.on_demand = self._store.reader.on_demand = follow
        self._follow_demand()

    def _follow_demand(self) -> None:
        intervals = None
        while intervals is not self._intervals:  # another thread may change them meanwhile
            intervals = self._intervals
            gil.wish(self, intervals[self._store.in_demand])

    def _watch_loop(self, watching: object, flow: _Flow, busy: bool = False) -> None:
        """Runs on the application's loop, and makes it stand aside while it is busy.

        A loop lets go of the GIL for an instant in every round, so while its coroutines compute in
        small slices, no interval is short enough.
        """
        if watching is not self._watching:
            return
        loop, began, used = asyncio.get_running_loop(), time.monotonic(), time.thread_time()

        def stand_aside(breathed: float) -> None:
            now = time.monotonic()
            if not busy or now - began >= _TICK:
                computes = time.thread_time() - used > (now - began) / 5
                return self._watch_loop(watching, flow, not flow.is_flowing() and computes)
            if self._store.in_demand or now - breathed > _BREATH_EVERY:
                time.sleep(_SLICE / 2 if self._store.in_demand else _SLICE / 100)
                breathed = now
            loop.call_later(_SLICE, stand_aside, breathed)

        loop.call_later(_SLICE if busy else _TICK / 2, stand_aside, 0.0)
