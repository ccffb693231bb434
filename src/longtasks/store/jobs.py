"""Stored jobs, and the declarations that keep them. Writers hold `JOBS_LOCK`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .sql import Turn, among, batch
from .tables import Jobs

_FIELDS = list(Jobs.model_fields)
_COLUMNS = ", ".join(f"j.{name}" for name in _FIELDS)
_PUT = f"""
INSERT INTO longtasks_jobs ({", ".join(_FIELDS)})
VALUES ({", ".join(f":{name}" for name in _FIELDS)})
ON CONFLICT (name) DO UPDATE SET {", ".join(f"{f} = excluded.{f}" for f in _FIELDS[1:])}
"""
_LIVE_DECLARATION = """SELECT 1 FROM longtasks_declarations d WHERE d.job = j.name
    AND (SELECT expires_at FROM longtasks_workers WHERE id = d.worker) > :now"""
_ORPHANED = f"(j.source <> 'api' AND NOT EXISTS ({_LIVE_DECLARATION}))"


def _job(row: Sequence[Any]) -> Jobs:
    return Jobs(**dict(zip(_FIELDS, row, strict=False)))


async def get(turn: Turn, name: str) -> Jobs | None:
    rows = await turn.rows(f"SELECT {_COLUMNS} FROM longtasks_jobs j WHERE name = :name", name=name)
    return _job(rows[0]) if rows else None


async def put(turn: Turn, job: Jobs) -> None:
    await turn.rows(_PUT, **{name: getattr(job, name) for name in _FIELDS})
    turn.news.add("job")


async def delete(turn: Turn, name: str) -> None:
    await turn.rows("DELETE FROM longtasks_jobs WHERE name = :name", name=name)
    turn.news.add("job")


_UPCOMING = f"""
FROM longtasks_jobs j WHERE paused_by IS NULL AND next_run_at <= :until
AND task {among("types")} AND NOT spec {among("broken")} AND NOT {_ORPHANED}
ORDER BY next_run_at LIMIT :most
"""


class Fireable(NamedTuple):
    """A process fires the jobs whose types it has, less those whose specs it cannot read."""

    types: list[str]
    broken: list[str]


async def upcoming(turn: Turn, which: Fireable, most: int) -> Sequence[tuple[str, float]]:
    sql = f"SELECT name, next_run_at {_UPCOMING}"
    return await turn.rows(sql, **which._asdict(), until=1e12, most=most, now=turn.now)


async def due(turn: Turn, which: Fireable, most: int) -> list[Jobs]:
    sql = f"SELECT {_COLUMNS} {_UPCOMING}"
    rows = await turn.rows(sql, **which._asdict(), until=turn.now, most=most, now=turn.now)
    return list(map(_job, rows))


class Shown(NamedTuple):
    job: Jobs
    orphaned: bool
    running: bool
    started_at: float | None


_STARTED = """FROM longtasks_due_jobs r CROSS JOIN longtasks_tasks t
    WHERE r.open AND r.job = j.name AND r.status = 'started' AND t.id = r.task_id"""
_SHOW = f"""
SELECT {_COLUMNS}, {_ORPHANED}, EXISTS (SELECT 1 {_STARTED} AND t.status || '' = 'running'),
    (SELECT max(t.started_at) {_STARTED})
FROM longtasks_jobs j
"""


def _shown(row: Sequence[Any]) -> Shown:
    return Shown(_job(row), bool(row[-3]), bool(row[-2]), row[-1])


async def show(turn: Turn, name: str) -> Shown | None:
    rows = await turn.rows(f"{_SHOW} WHERE name = :name", name=name, now=turn.now)
    return _shown(rows[0]) if rows else None


async def page(turn: Turn, after: str, due_before: float | None, limit: int) -> list[Shown]:
    due = f"AND paused_by IS NULL AND next_run_at < :due AND NOT {_ORPHANED}" if due_before else ""
    sql = f"{_SHOW} WHERE name > :after {due} ORDER BY name LIMIT :limit"
    return list(
        map(_shown, await turn.rows(sql, after=after, due=due_before, limit=limit, now=turn.now))
    )


_DECLARE = f"""
INSERT INTO longtasks_declarations (job, digest, worker)
SELECT b.job, b.digest, :worker FROM {batch("job text, digest text")} WHERE true
ON CONFLICT DO NOTHING
"""
_OUTDATED = f"""
SELECT mine.job, EXISTS ({_LIVE_DECLARATION} AND d.digest = j.declared)
FROM longtasks_declarations mine LEFT JOIN longtasks_jobs j ON j.name = mine.job
WHERE mine.worker = :worker AND coalesce(j.declared, '') <> mine.digest
"""


async def declare(turn: Turn, worker: str, digests: list[tuple[str, str]]) -> None:
    await turn.rows(_DECLARE, batch=digests, worker=worker)
    turn.news.add("job")


async def outdated(turn: Turn, worker: str) -> dict[str, bool]:
    """Jobs that differ from the worker's declaration, and whether a live worker stands by each."""
    return {row[0]: row[1] for row in await turn.rows(_OUTDATED, worker=worker, now=turn.now)}
