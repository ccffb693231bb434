"""A worker's place among the others, and the chores that they all share.

There is no leader: each chore is bounded, and safe to do twice.
"""

import asyncio
import contextlib
import logging
import math
import os
import secrets
import socket
import time
from collections.abc import Awaitable, Callable

from ..errors import Unavailable
from ..model.states import Stop
from ..plumbing.jsontext import dump
from ..plumbing.poller import Poller
from ..store import disk, lines, prune, stats, workers
from ..store.engine.turn import Turn
from ..store.store import POLL
from .clock import Clock
from .cutoff import Cutoff
from .worker import Worker

log = logging.getLogger("longtasks.worker")

# Seconds between looks for tasks whose worker has no row, as after a claim that landed late.
_ORPHANS_EVERY = 1.9
_TIME_TO_NOTICE = 3.0  # seconds in which every worker learns of a jump of the clock, and renews


class Upkeep:
    def __init__(self, worker: Worker, on_join: Callable[[str], Awaitable[None]]) -> None:
        self._worker, self._store, self._on_join = worker, worker.store, on_join
        self._lease = worker.settings.lease
        self.stopping = False
        self._joined = False
        self._steady_since = self._last_beat = 0.0
        self._sampled = 0.0
        self._next_key = ""
        self._clock = Clock(self._store)
        self._beating = Poller(self.beat, self._lease / 5, 0)
        self._looked = self._sought_orphans = self._jumped = -math.inf
        # For each other worker, its lease's end, and a monotonic time before it took that lease.
        self._leases: dict[str, tuple[float, float]] = {}
        self._cutoff = Cutoff(worker)

    def pollers(self) -> list[Poller]:
        return [
            self._beating,
            Poller(self.recover, POLL, POLL, 4 * POLL),
            Poller(self._tidy, 1, 1, 4),
            Poller(self.tend_disk, 1, 1, 4),
            Poller(self._offer_blocked, 2, 2),
            Poller(self._worker.nesting.break_circles, 1, 1, 4),
        ]

    async def beat(self) -> None:
        """Joins, or renews the lease. A worker that finds itself judged dead starts afresh."""
        try:
            await self._beat()
        finally:
            self._worker.keeper.beat(self._worker.id)

    async def _beat(self) -> None:
        worker, store = self._worker, self._store
        asked_at = store.thread.loop.time()
        if self._joined and not await store.write(self._renew):
            log.warning("Worker %s was silent past its lease, and has lost its tasks.", worker.id)
            worker.stop_all(Stop.LOST)
            store.database.forget(worker.id)
            self._joined, worker.id = False, ""
        if not self._joined:
            await self._cutoff.judged_dead()
            await self._join()
        self._cutoff.renewed(asked_at)
        now = store.now()  # not the monotonic clock, which stands still while a laptop sleeps
        if abs(now - self._last_beat) > self._lease / 2:
            self._steady_since = now
        self._last_beat = now
        worker.recheck_claims()

    async def _renew(self, turn: Turn) -> bool:
        # The lease is read in the turn, or a beat that had waited would undo a claim's extra time.
        return await workers.beat(turn, self._worker.id, self._worker.keeper.lease, self.stopping)

    async def _join(self) -> None:
        worker, settings, now = self._worker, self._worker.settings, self._store.now()
        if not worker.id:
            worker.id = secrets.token_hex(6)
            self._store.database.mark_alive(worker.id)
        queues = sorted({type.queue for type in worker.wanted()})
        row = workers.WorkerRow(
            id=worker.id,
            host=socket.gethostname(),
            pid=os.getpid(),
            concurrency=settings.concurrency if settings.run_tasks else 0,
            queues=dump(queues),
            started_at=now,
            seen_at=now,
            expires_at=now + self._lease,
            stopping=self.stopping,
        )
        await self._store.write(workers.join, row)
        await self._on_join(worker.id)
        self._joined = True
        worker.wake()

    async def announce_stop(self) -> None:
        """From here on, this worker's death does not count as a crash."""
        self.stopping = True
        with contextlib.suppress(Unavailable):
            await self._store.write(self._renew)

    async def leave(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(0.25):
                while not await self._store.unsaved.save(self._store):
                    await asyncio.sleep(0.01)
        with contextlib.suppress(Unavailable, TimeoutError):  # then others find us gone
            async with asyncio.timeout(0.5):
                self._joined = False
                await self._store.write(workers.remove, [self._worker.id], [])
                self._store.database.forget(self._worker.id)

    async def recover(self) -> None:
        """Frees the tasks of workers that are dead."""
        store, me = self._store, self._worker.id
        looked = time.monotonic() + store.skew
        if self._clock.has_jumped():  # the others' leases may look spent until they renew them
            self._jumped = looked
        loads = {}
        if store.stepped or looked - self._sought_orphans >= _ORPHANS_EVERY:
            # First: a worker joins before it claims, so a name that `everyone` then lacks is gone.
            loads, self._sought_orphans = await store.read(workers.loads), looked
        everyone = await store.read(workers.everyone)
        others = [worker for worker in everyone if worker.id != me]
        gone = [worker.id for worker in others if store.database.is_dead(worker.id)]
        gone += loads.keys() - {worker.id for worker in everyone}
        now = store.now()
        # The row decides, and not the jump: a process that learns of a jump ahead late may pull
        # back a lease that was renewed after it.
        if any(w.id == me and abs(now - w.seen_at) > self._lease / 2 for w in everyone):
            self._beating.nudge()
        # After an outage or a sleep, everyone looks silent. Give them time to speak up.
        steady = now - self._last_beat < self._lease / 2
        judges = steady and self._last_beat - self._steady_since >= self._lease / 3
        judges &= looked - self._jumped >= _TIME_TO_NOTICE
        overdue = self._overdue(others, looked)
        silent = [w.id for w in others if judges and w.expires_at < now and w.id in overdue]
        for worker in others:
            if worker.seen_at > now + 1:
                await store.write(workers.pull_back, worker.id)
        if gone or silent:
            removed, count = await store.write(workers.remove, gone, silent)
            for worker_id in removed:
                store.database.forget(worker_id)
            if count:
                tasks = "task" if count == 1 else "tasks"
                log.warning(
                    "Recovered %d interrupted %s from %s.", count, tasks, ", ".join(removed)
                )

    def _overdue(self, others: list[workers.WorkerRow], looked: float) -> set[str]:
        """Those that may have been silent for a lease, by a clock that cannot jump."""
        before, self._leases = self._leases, {}
        for worker in others:
            until, since = before.get(worker.id, (None, 0.0))
            renewed = until != worker.expires_at
            self._leases[worker.id] = worker.expires_at, self._looked if renewed else since
        self._looked = looked
        return {
            worker.id
            for worker in others
            if looked - self._leases[worker.id][1]
            >= min(worker.expires_at - worker.seen_at, self._lease)
        }

    async def tend_disk(self) -> None:
        if not self._store.stepped:
            await disk.tend(self._store, self._clock.surely_past())

    async def _tidy(self) -> None:
        await self._store.unsaved.save(self._store)
        if (minute := self._store.now() // 60) != self._sampled:
            await self._store.write(stats.sample)
            self._sampled = minute
        await self.prune()

    async def prune(self) -> None:
        latest = self._clock.surely_past()
        if await self._store.read(prune.is_due, latest):
            while await self._store.write(prune.some, latest):
                await asyncio.sleep(0.005)

    async def _offer_blocked(self) -> None:
        if self._worker.workload.blocked:
            keys = await self._store.read(lines.blocking_keys, self._next_key)
            self._next_key = keys[-1] if len(keys) == lines.KEYS_AT_ONCE else ""
            self._worker.nesting.orders = keys
            await self._store.write(lines.offer_again, keys)
