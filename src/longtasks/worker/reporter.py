"""Storing what a running attempt says: progress, log, output and checkpoints."""

import asyncio
import time
from collections.abc import Callable

from ..plumbing.bridge import Reply, settle
from ..store import attempts
from ..store.store import Store
from ..tasks.attempt_state import AttemptState

REPORT_EVERY = 0.05


class Reporter:
    """One report at a time, so that they are stored in order. Runs on the store's loop."""

    def __init__(self, store: Store, state: AttemptState, on_lost: Callable[[], None]) -> None:
        self._store, self._state, self._on_lost = store, state, on_lost
        self._flushes: list[tuple[Reply[None], float]] = []  # each waits for a lock until then
        self._reporting: asyncio.Task[None] | None = None
        self._rested = asyncio.Event()
        self._closed = False

    def report_soon(self, flush: Reply[None] | None, patience: float) -> None:
        """With `flush`, at once; it is answered after the commit."""
        if flush:
            self._flushes.append((flush, time.monotonic() + patience))
            self._rested.set()
        self._reporting = self._reporting or self._store.thread.spawn(self._keep_reporting())

    def close(self, then: Callable[[], None]) -> None:
        """Calls `then` once no report is on its way. What is left fits the attempt's ending."""
        self._closed = True
        self._rested.set()
        if self._reporting:
            self._reporting.add_done_callback(lambda _: then())
        else:
            then()

    async def _keep_reporting(self) -> None:
        loop, state = self._store.thread.loop, self._state
        while state.outputs.overflows if self._closed else (state.unreported or self._flushes):
            flushes = [reply for reply, _ in self._flushes]
            if not self._closed:
                self._rested.clear()
            stored: asyncio.Future[bool | Exception] = loop.create_future()
            report = state.take_report()
            self._store.write_surely(attempts.report, report, stored.set_result, self._refuse)
            answer = await stored
            if answer is False:
                self._on_lost()
                state.outputs.clear()
            elif state.is_behind and answer is True:
                continue
            settle((reply, answer if isinstance(answer, Exception) else None) for reply in flushes)
            del self._flushes[: len(flushes)]
            rest = loop.call_later(REPORT_EVERY, self._rested.set)
            await self._rested.wait()
            rest.cancel()
        settle((reply, None) for reply, _ in self._flushes)
        self._reporting = None

    def _refuse(self, error: Exception) -> None:
        """A checkpoint made inside the task's own transaction would wait for that for ever."""
        settle((reply, error) for reply, until in self._flushes if until <= time.monotonic())
