"""Runs: recording them, starting them when their job and lane are free, and closing them."""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import ValidationError

from ..jobs import JobSpec
from ..jsontext import dump
from ..values import NewTask, TaskRow, new_id
from . import enqueue, jobs
from .sql import AWAITS_RUN, JOBS_LOCK, READY, ROW, Turn, among, rows_in
from .tables import Jobs

KEPT = 20  # runs of a job that outlast the retention, so that a rare job has a history
_PRUNED_AT_ONCE = 2000  # more than one firing can add, yet no long pause after downtime


class NewRun(NamedTuple):
    job: str
    scheduled_for: float
    serial: bool
    alone: bool
    reason: str | None  # why it is skipped


_ADD = """
INSERT INTO longtasks_due_jobs
    (job, scheduled_for, serial, alone, reason, status, open, manual, task_id, template)
VALUES
    (:job, :scheduled_for, :serial, :alone, :reason, :status, :open, :manual, :task_id, :template)
ON CONFLICT DO NOTHING RETURNING 1
"""


async def add(turn: Turn, run: NewRun, task: NewTask) -> bool:
    """A task with an id is a manual run's: it is stored at once, and held until its turn."""
    due, manual = run.reason is None, bool(task.id)
    added = await turn.rows(
        _ADD,
        **run._asdict(),
        status="due" if due else "skipped",
        open=due,
        manual=manual,
        task_id=task.id or None,
        template=dump(task) if due and not manual else None,
    )
    if added and manual:
        await enqueue.insert(turn, [dataclasses.replace(task, hold=AWAITS_RUN)])
    return bool(added)


async def exists(turn: Turn, task_id: str) -> bool:
    return bool(await turn.rows("SELECT 1 FROM longtasks_due_jobs WHERE task_id = :id", id=task_id))


class Open(NamedTuple):
    started: int
    due: int
    scheduled: int  # of both kinds, those that are not manual
    waiting_task: str | None


_OPEN = """
SELECT count(*) FILTER (WHERE status = 'started')
        + (SELECT count(*) FROM longtasks_strays WHERE job = :job),
    count(*) FILTER (WHERE status = 'due'),
    count(*) FILTER (WHERE NOT manual), min(task_id) FILTER (WHERE status = 'due')
FROM longtasks_due_jobs WHERE open AND job = :job
"""


async def open_runs(turn: Turn, job: str) -> Open:
    return Open._make((await turn.rows(_OPEN, job=job))[0])


def _busy(which: str) -> str:
    started = f"SELECT 1 FROM longtasks_due_jobs WHERE open AND status = 'started' AND {which}"
    return f"(EXISTS ({started}) OR EXISTS (SELECT 1 FROM longtasks_strays WHERE {which}))"


_DUE = """SELECT job, scheduled_for, task_id, template FROM longtasks_due_jobs r
    WHERE open AND status = 'due'"""
_NEXT_OF_JOB = f"""
{_DUE} AND job = :job AND NOT serial AND NOT (alone AND {_busy("job = :job")})
ORDER BY scheduled_for LIMIT 1
"""
_NEXT_IN_LANE = f"""
{_DUE} AND serial AND NOT {_busy("serial")} AND NOT {_busy("job = r.job")}
ORDER BY scheduled_for, job LIMIT 1
"""
_THIS = "job = :job AND scheduled_for = :at"
_START = f"""
UPDATE longtasks_due_jobs SET status = 'started', task_id = :task_id, template = NULL WHERE {_THIS}
"""
_HOLD = f"UPDATE longtasks_tasks SET hold = :hold WHERE id {among('ids')}"


async def start_free(turn: Turn, names: list[str]) -> list[str]:
    """Gives their tasks to the runs of these jobs, and of the serial lane, that may go now."""
    started = []
    for statement, name in [*((_NEXT_OF_JOB, name) for name in names), (_NEXT_IN_LANE, "")]:
        while rows := await turn.rows(statement, job=name):
            job, at, task_id, template = rows[0]
            if task_id:
                await turn.rows(_HOLD, ids=[task_id], hold=READY)
            else:
                task_id = new_id(turn.now)
                await enqueue.insert(turn, [NewTask(**json.loads(template) | {"id": task_id})])
            await turn.rows(_START, job=job, at=at, task_id=task_id)
            turn.news.add("work")
            started.append(task_id)
    return started


_CLOSE = """
UPDATE longtasks_due_jobs SET status = :status, open = false WHERE task_id = :id RETURNING manual
"""


async def close(turn: Turn, tasks: list[TaskRow]) -> None:
    """Records the end of jobs' tasks, and starts what waited for them."""
    await turn.lock(JOBS_LOCK)
    for task in tasks:
        assert task.job
        closed = await turn.rows(_CLOSE, id=task.id, status=task.status)
        if job := await jobs.get(turn, task.job):
            await _note(turn, job, task, manual=not closed or closed[0][0])
        else:
            await forget(turn, task.job)
    await start_free(turn, list({task.job for task in tasks if task.job}))


async def _note(turn: Turn, job: Jobs, task: TaskRow, *, manual: bool) -> None:
    succeeded = task.status == "succeeded"
    job.last_started_at = max(task.started_at or 0, job.last_started_at or 0) or None
    job.last_finished_at = turn.now
    if succeeded:
        job.last_success_at, job.last_error, job.consecutive_failures = turn.now, None, 0
    elif task.status == "failed":
        job.last_error = task.error
        job.consecutive_failures += 1
    try:
        spec = JobSpec.model_validate_json(job.spec)
    except ValidationError:  # a broken job must not keep its task from finishing
        return await jobs.put(turn, job)
    if spec.count_from != "schedule" and not manual:
        await schedule(turn, job, spec, spec.next_after_run(turn.now, succeeded=succeeded))
    failures = job.consecutive_failures
    if task.status == "failed" and failures >= (spec.disable_after or 2**31) and not job.paused_by:
        message = json.loads(task.error or "{}").get("message", "").replace("\0", "")
        reason = f"Paused after {failures} failed runs in a row. The last error: {message}"
        await pause(turn, job, "failures", reason)
    await jobs.put(turn, job)


async def schedule(turn: Turn, job: Jobs, spec: JobSpec, due: float | None) -> None:
    """A job that counts from its last run has no next time while that run is unfinished."""
    if spec.count_from != "schedule" and (await open_runs(turn, job.name)).scheduled:
        due = None
    job.next_run_at = due and spec.unless_ended(max(due, job.anchor))


_SKIP_WAITING = """
UPDATE longtasks_due_jobs SET status = 'skipped', open = false, reason = 'paused', template = NULL
WHERE open AND job = :job AND status = 'due' AND task_id IS NULL
"""


async def pause(turn: Turn, job: Jobs, by: str, reason: str) -> None:
    job.paused_by, job.paused_reason = by, reason
    await turn.rows(_SKIP_WAITING, job=job.name)


_REOPEN = f"""
UPDATE longtasks_due_jobs SET status = 'due', open = true
WHERE task_id {among("ids")} RETURNING task_id, job
"""


async def reopen(turn: Turn, task_ids: list[str]) -> None:
    """A run's task that an admin retries waits for its job and lane like any other run."""
    if task_ids:
        await turn.lock(JOBS_LOCK)
        rows = await turn.rows(_REOPEN, ids=task_ids)
        await turn.rows(_HOLD, ids=[row[0] for row in rows], hold=AWAITS_RUN)
        await start_free(turn, list({row[1] for row in rows}))


async def forget(turn: Turn, job: str) -> None:
    """Runs that have a task stay until it ends: they still hold their job's name and the lane."""
    sql = "DELETE FROM longtasks_due_jobs WHERE job = :job AND (NOT open OR task_id IS NULL)"
    await turn.rows(sql, job=job)


_OLD = f"""
SELECT {ROW} FROM longtasks_due_jobs WHERE job = :job AND NOT open AND scheduled_for < :before
AND scheduled_for <= (SELECT scheduled_for FROM longtasks_due_jobs WHERE job = :job
    ORDER BY scheduled_for DESC LIMIT 1 OFFSET {KEPT})
ORDER BY scheduled_for LIMIT {_PRUNED_AT_ONCE}
"""
_PRUNE = f"DELETE FROM longtasks_due_jobs WHERE {rows_in(_OLD)}"


async def prune(turn: Turn, job: str, retention: float) -> None:
    await turn.rows(_PRUNE, job=job, before=turn.now - retention)


_PAGE = """
SELECT scheduled_for, task_id, CASE WHEN status = 'started'
    THEN (SELECT status FROM longtasks_tasks WHERE id = r.task_id) ELSE status END, reason
FROM longtasks_due_jobs r WHERE job = :job AND scheduled_for < :before
ORDER BY scheduled_for DESC LIMIT :limit
"""


async def page(turn: Turn, job: str, before: float, limit: int) -> Sequence[Any]:
    return await turn.rows(_PAGE, job=job, before=before, limit=limit)
