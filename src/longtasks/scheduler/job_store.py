"""APScheduler's view of the `jobs` table. Its own SQL store would pickle, and double runs."""

import contextlib
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from apscheduler.job import Job
from apscheduler.jobstores.base import BaseJobStore
from apscheduler.triggers.base import BaseTrigger
from pydantic import ValidationError

from ..model.jobs import JobSpec
from ..store.jobs import Upcoming
from .triggers import Trigger

CACHED = 5  # each firing reloads the cache, so a few jobs are enough however many there are


class StoredTrigger(BaseTrigger):  # type: ignore[misc]
    """A stored job's due times on this machine's clock, which is `ahead` of the database's."""

    def __init__(self, row: Upcoming, ahead: float) -> None:
        self._row, self._ahead = row, ahead + 0.001  # so that the database's clock has got there

    def get_next_fire_time(self, previous: datetime | None, now: datetime) -> datetime | None:
        """It skips the times that have passed: the firing applies the job's rule for those."""
        due = None if previous else self._row.next_run_at
        with contextlib.suppress(ValidationError):  # the firing reports a broken job
            if (
                previous
                and (spec := JobSpec.model_validate_json(self._row.spec)).count_from == "schedule"
            ):
                due = Trigger(spec, self._row.anchor).after(
                    max(previous, now).timestamp() - self._ahead + 1e-5
                )
        return datetime.fromtimestamp(due + self._ahead, UTC) if due else None


class TableJobStore(BaseJobStore):  # type: ignore[misc]
    """APScheduler calls its store synchronously, so those calls use a cache of the soonest rows.

    The table changes only in transactions, in `changes`. When APScheduler moves a job on, it moves
    the cached one: the firing that it has just started moves the row.
    """

    def __init__(self, fire: Callable[[], Awaitable[None]]) -> None:
        super().__init__()
        self._fire = fire
        self._rows: list[Upcoming] | None = None
        self._jobs: dict[str, Job] = {}

    def load(self, rows: list[Upcoming], ahead: float) -> bool:
        """True if the scheduler must set its timer again."""
        if rows == self._rows:
            return False
        self._rows, self._jobs = rows, {}
        for row in rows:
            trigger = StoredTrigger(row, ahead)
            self._jobs[row.name] = Job(
                self._scheduler,
                id=row.name,
                func=self._fire,
                args=(),
                kwargs={},
                trigger=trigger,
                next_run_time=trigger.get_next_fire_time(None, datetime.now(UTC)),
                executor="default",
                coalesce=True,
                max_instances=100,  # a second call returns at once, and is not worth a warning
                misfire_grace_time=None,
            )
        return True

    def get_all_jobs(self) -> list[Job]:
        return sorted(self._jobs.values(), key=lambda job: job.next_run_time)

    def get_due_jobs(self, now: datetime) -> list[Job]:
        return [job for job in self.get_all_jobs() if job.next_run_time <= now]

    def get_next_run_time(self) -> datetime | None:
        return min((job.next_run_time for job in self._jobs.values()), default=None)

    def lookup_job(self, job_id: str) -> Job | None:
        return self._jobs.get(job_id)

    def update_job(self, job: Job) -> None:
        self._rows, self._jobs[job.id] = None, job

    def remove_job(self, job_id: str) -> None:
        self._rows = None
        del self._jobs[job_id]

    def remove_all_jobs(self) -> None:
        self._rows, self._jobs = None, {}

    def add_job(self, job: Job) -> None:
        raise NotImplementedError("Jobs are saved through tasks.jobs, which checks them.")
