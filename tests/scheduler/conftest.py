import contextlib
from datetime import datetime

import hypothesis
import pytest

from longtasks import Context, Retry, TaskError
from longtasks.plumbing.durations import seconds
from longtasks.testing import isolated

from ..support.waiting import eventually


def seeded(examples):
    return hypothesis.settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],  # shrinking through a database takes many minutes
        suppress_health_check=list(hypothesis.HealthCheck),
    )


def stamp(text):
    return datetime.fromisoformat(text).timestamp()


class Site:
    """An application with one task type, `work`, on a clock that the test moves."""

    def __init__(self, tasks):
        self.tasks, self.jobs = tasks, tasks.jobs
        self.events = []  # ("start" or "end", label, due time)
        self.failing = False

        @tasks.task
        async def work(ctx: Context, label: str = "", takes: str = "0s") -> str:
            if ctx.attempt == 1:
                self.events.append(("start", label, ctx.scheduled_for))
                if seconds(takes):
                    raise Retry(after=takes)  # unfinished for so long, on the test's clock
            self.events.append(("end", label, ctx.scheduled_for))
            if self.failing:
                raise TaskError("The disk is full.", code="disk")
            return label

    @contextlib.contextmanager
    def running(self, database_url, **settings):
        with isolated(self.tasks, database_url=database_url, **settings) as kit:
            self.kit, self.store, self.advance = kit, self.tasks._service.store, kit.advance
            yield self

    def down(self, duration):
        """Time passes while nothing runs."""
        self.store.skew += seconds(duration)

    async def save(self, name="job", takes="0s", **fields):
        return await self.jobs.save(
            name, task="work", args={"label": name, "takes": takes}, **fields
        )

    async def runs(self, name="job"):
        """Oldest first."""
        return (await self.jobs.runs(name, limit=1000)).items[::-1]

    async def outcomes(self, name="job"):
        return [run.reason or run.status for run in await self.runs(name)]

    async def minutes_to_next(self, name="job"):
        due = (await self.jobs.get(name)).next_run_at
        return due and round((due.timestamp() - self.store.now()) / 60)

    def order(self):
        return " ".join(
            f"{'+' if kind == 'start' else '-'}{label}" for kind, label, _ in self.events
        )


@pytest.fixture
def site(tasks, database_url):
    with Site(tasks).running(database_url) as site:
        yield site


def succeeded(tasks, job, count):
    """The job's runs that have succeeded, once there are so many."""

    async def check():
        runs = (await tasks.jobs.runs(job, limit=1000)).items
        found = [run for run in runs if run.status == "succeeded"]
        return len(found) >= count and found

    return eventually(check)
