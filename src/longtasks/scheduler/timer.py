"""APScheduler is the timer, and the `jobs` table is the truth. Runs on the store's loop."""

import logging
import time
from datetime import UTC, datetime
from typing import Any

from apscheduler.executors.base import BaseExecutor
from apscheduler.job import Job
from apscheduler.jobstores.memory import MemoryJobStore
from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.date import DateTrigger

from ..service import Service
from ..store import jobs
from . import changes
from .manager import Jobs

_MIRRORED = 5  # firing reloads the mirror, so a few jobs keep the timer fed however many there are
_QUIET = logging.getLogger("longtasks.apscheduler")
_QUIET.setLevel(logging.WARNING)  # it reports every entry that it uses up


class TableJobStore(MemoryJobStore):  # type: ignore[misc]
    """A mirror of the soonest rows of the `jobs` table.

    APScheduler calls its job store synchronously, so those calls touch only memory. Each entry
    holds one due time: the next is decided in the transaction that fires this one.
    """

    def __init__(self) -> None:
        super().__init__()
        self._rows: list[tuple[str, float]] = []

    def mirror(self, rows: list[tuple[str, float]], skew: float) -> bool:
        """`skew` is how far our clock is ahead of the database's. True if anything changed."""
        if rows == self._rows and len(self.get_all_jobs()) == len(rows):
            return False
        self._rows = rows
        self.remove_all_jobs()
        for name, due in rows:
            moment = datetime.fromtimestamp(due + skew + 0.001, UTC)
            entry = Job(
                self._scheduler,
                id=name,
                func=time.time,  # never called: see `_Nudge`
                args=(),
                kwargs={},
                trigger=DateTrigger(moment, UTC),
                next_run_time=moment,
                executor="default",
                coalesce=True,
                max_instances=1,
                misfire_grace_time=None,
            )
            self.add_job(entry)
        return True


class _Nudge(BaseExecutor):  # type: ignore[misc]
    """Runs nothing itself: a due time only wakes the step that fires from the table."""

    def __init__(self, nudge: Any) -> None:
        super().__init__()
        self._nudge = nudge

    def submit_job(self, job: Any, run_times: Any) -> None:
        self._do_submit_job(job, run_times)

    def _do_submit_job(self, job: Any, run_times: Any) -> None:
        self._nudge()


class Timer:
    def __init__(self, service: Service, manager: Jobs) -> None:
        self._store, self._jobs = service.store, manager
        self._declarations = manager.declarations()
        self._lease = service.settings.lease
        self._worker = ""
        self._settled_until = 0.0
        self.pump = self._store.pump("job", self.step, rest=0.005)
        self._mirror = TableJobStore()
        self._scheduler = AsyncIOScheduler(
            jobstores={"default": self._mirror},
            executors={"default": _Nudge(self.pump.nudge)},
            timezone=UTC,
            logger=_QUIET,
        )

    @property
    def running(self) -> bool:
        return bool(self._scheduler.running)

    def start(self) -> None:
        self._scheduler.start()

    def stop(self) -> None:
        if self.running:
            self._scheduler.shutdown(wait=False)

    async def declare(self, worker: str) -> None:
        if self._declarations:
            digests = [(name, declared.digest) for name, declared in self._declarations.items()]
            await self._store.write(jobs.declare, worker, digests)
            self._worker, self._settled_until = worker, 0.0
            await self._apply_declarations()

    async def _apply_declarations(self) -> None:
        while (worker := self._worker) and self._store.now() >= self._settled_until:
            if not (outdated := await self._store.read(jobs.outdated, worker)):
                # Not for good: while this worker is frozen, another version can take over.
                self._settled_until = self._store.now() + self._lease
            if all(outdated.values()):
                return
            await self._store.write(changes.declare, worker, self._declarations)

    async def step(self) -> None:
        await self._apply_declarations()
        if not self.running:
            return
        upcoming = await self._jobs.upcoming(_MIRRORED)
        if upcoming and upcoming[0][1] <= self._store.now():
            await self._jobs.fire_due()  # its commit nudges this step again
        elif self._mirror.mirror(upcoming, time.time() - self._store.now()) and self.running:
            self._scheduler.wakeup()
