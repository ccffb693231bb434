"""Keeping the store prompt while tasks compute, by seeing that it gets the GIL."""

import asyncio
import threading
import time
from collections.abc import Callable

from .. import gil
from ..store import Store
from .host import Host
from .watchdog import Watchdog

_TICK = 0.1  # seconds between looks from the store's thread
_FLOWING = 500  # calls a second; a store that serves more is not short of the GIL
_LOOK = 0.05  # seconds between looks at how busy the application's loop is
_SLICE = 0.001  # seconds for which a busy loop runs, and then at most stands aside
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
    """It acts only while attempts run, and backs off while the store is plainly keeping up."""

    def __init__(self, store: Store, host: Host, attempts: Callable[[], set[object]]) -> None:
        self._store, self._host, self._attempts = store, host, attempts
        self._watchdog = Watchdog(host)
        self._watching: asyncio.Task[None] | None = None
        self._interval = gil.DEFAULT
        self._hurries = False
        self._idle = threading.Event()

    def begin(self) -> None:
        """Called before an attempt's code starts, since afterwards we might not get to run."""
        if not self._watching:
            self._watching = self._store.keep_running(self._watch)
            self._set(gil.SHORT, hurries=True)
            self._host.mailbox.post(self._look_at_loop, self._watching, _Flow(self._store))

    async def _watch(self) -> None:
        flow, earlier = _Flow(self._store), set[object]()
        try:
            while True:
                await asyncio.sleep(_TICK)
                if not (attempts := self._attempts()):
                    return
                flowing, lasting = flow.is_flowing(), not attempts.isdisjoint(earlier)
                self._set(gil.SHORT if lasting or not flowing else gil.DEFAULT, hurries=not flowing)
                self._watchdog.look()
                earlier = attempts
        finally:
            self._watching = None
            self._set(gil.DEFAULT, hurries=False)

    def _set(self, interval: int, *, hurries: bool) -> None:
        self._interval, self._hurries = interval, hurries
        self._store.on_demand(self._follow_demand if hurries else None)
        self._follow_demand()

    def _follow_demand(self) -> None:
        """The store has been given a call, or has answered all that it had."""
        urgent = self._hurries and self._store.in_demand
        gil.wish(self, gil.URGENT if urgent else self._interval)
        self._idle.clear() if urgent else self._idle.set()

    # The rest runs on the application's loop. A loop lets go of the GIL for an instant in every
    # round, so while its coroutines compute in small slices no interval is short enough.

    def _look_at_loop(self, watching: object, flow: _Flow, busy: bool = False) -> None:
        if watching is not self._watching:
            return
        loop, began, used = asyncio.get_running_loop(), time.monotonic(), time.thread_time()

        def look_again(breathed: float) -> None:
            now = time.monotonic()
            if now - began >= _LOOK:
                computes = time.thread_time() - used > (now - began) / 5
                return self._look_at_loop(watching, flow, not flow.is_flowing() and computes)
            if self._store.in_demand and not self._idle.is_set():
                self._idle.wait(_SLICE)
            elif self._store.in_demand or now - breathed > _BREATH_EVERY:
                time.sleep(0.00001)
                breathed = now
            loop.call_later(_SLICE if busy else _LOOK, look_again, breathed)

        loop.call_later(_SLICE if busy else _LOOK, look_again, 0.0)
