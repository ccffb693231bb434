"""Which workers are alive, and what becomes of the tasks of those that are not."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from . import attempts, strays
from .claim import HELD
from .sql import Turn, among


class WorkerRow(NamedTuple):
    id: str
    host: str
    pid: int
    concurrency: int
    queues: str
    started_at: float
    seen_at: float
    expires_at: float
    stopping: bool


_COLUMNS = ", ".join(WorkerRow._fields)
_JOIN = f"""
INSERT INTO longtasks_workers ({_COLUMNS})
VALUES ({", ".join(f":{name}" for name in WorkerRow._fields)}) ON CONFLICT DO NOTHING
"""
_BEAT = """
UPDATE longtasks_workers SET seen_at = :now, expires_at = :until, stopping = :stopping
WHERE id = :id RETURNING 1
"""


async def join(turn: Turn, worker: WorkerRow) -> None:
    await turn.rows(_JOIN, **worker._asdict())


async def beat(turn: Turn, worker: str, lease: float, stopping: bool) -> bool:
    """False if others have judged the worker dead."""
    until = turn.now + lease
    return bool(await turn.rows(_BEAT, id=worker, now=turn.now, until=until, stopping=stopping))


async def renew(turn: Turn, worker: str, lease: float) -> None:
    """For a worker that is alive, but cannot run its own heartbeat."""
    sql = "UPDATE longtasks_workers SET expires_at = :until WHERE id = :id"
    await turn.rows(sql, id=worker, until=turn.now + lease)


async def everyone(turn: Turn) -> list[WorkerRow]:
    rows = await turn.rows(f"SELECT {_COLUMNS} FROM longtasks_workers ORDER BY id")
    return list(map(WorkerRow._make, rows))


async def loads(turn: Turn) -> dict[str, int]:
    """How many tasks run under each worker's id, whether or not that worker exists."""
    sql = f"SELECT worker, count(*) FROM longtasks_tasks WHERE {HELD} GROUP BY worker"
    return {row[0]: row[1] for row in await turn.rows(sql)}


_REMOVE = f"""
DELETE FROM longtasks_workers
WHERE id {among("gone")} OR (id {among("silent")} AND expires_at < :now) RETURNING id, stopping
"""
_UNDECLARE = f"DELETE FROM longtasks_declarations WHERE worker {among('ids')}"


async def remove(turn: Turn, gone: list[str], silent: list[str]) -> tuple[list[str], int]:
    """Removes the workers that are gone, and the silent ones that have not spoken up since.

    Returns them, and the number of attempts that this interrupted.
    """
    removed: Sequence[Any] = await turn.rows(_REMOVE, gone=gone, silent=silent, now=turn.now)
    orderly = [id for id, stopping in removed if stopping]
    crashed = list({*gone, *(id for id, _ in removed)} - set(orderly))
    count = await attempts.interrupt(turn, crashed, crashed=True)
    count += await attempts.interrupt(turn, orderly, crashed=False)
    await strays.died_with(turn, crashed + orderly)
    await turn.rows(_UNDECLARE, ids=crashed + orderly)
    turn.news.add("job")
    return crashed + orderly, count
