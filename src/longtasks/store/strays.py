"""Abandoned code. Its task has ended, but until it returns it fills its limit, job and lane."""

from . import runs
from .sql import JOBS_LOCK, Turn, among, batch

_ADD = f"""
INSERT INTO longtasks_strays (task_id, attempt, worker, name, lane, job, serial)
SELECT t.id, b.attempt, t.worker, t.name, t.lane, t.job,
    EXISTS (SELECT 1 FROM longtasks_due_jobs WHERE task_id = t.id AND serial)
FROM {batch("id text, attempt int")} CROSS JOIN longtasks_tasks t
WHERE t.id = b.id AND t.attempts = b.attempt AND t.status || '' = 'running'
ON CONFLICT DO NOTHING
"""
_REMOVE = f"""
DELETE FROM longtasks_strays
WHERE worker {among("workers")} OR task_id || ' ' || CAST(attempt AS text) {among("attempts")}
RETURNING lane, job
"""


async def add(turn: Turn, attempts: list[tuple[str, int]]) -> None:
    await turn.rows(_ADD, batch=attempts)


async def returned(turn: Turn, attempts: list[tuple[str, int]]) -> list[None]:
    await _remove(turn, [], [f"{task_id} {number}" for task_id, number in attempts])
    return [None] * len(attempts)


async def died_with(turn: Turn, workers: list[str]) -> None:
    await _remove(turn, workers, [])


async def _remove(turn: Turn, workers: list[str], attempts: list[str]) -> None:
    rows = await turn.rows(_REMOVE, workers=workers, attempts=attempts)
    turn.freed += [lane for lane, _ in rows if lane is not None]
    turn.news.update(["work"] if rows else [])
    if jobs := list({job for _, job in rows if job}):
        await turn.lock(JOBS_LOCK)
        await runs.start_free(turn, jobs)
