"""Handing queued tasks to a worker."""

from typing import NamedTuple

from ..values import Claim
from .reads import LISTED
from .sql import (
    AWAITS_RUN,
    PARKED,
    READY,
    ROW,
    SKIP_LOCKED,
    SUSPECT,
    Turn,
    among,
    batch,
    first_of_each,
    rows_in,
)

# A worker describes its types as (name, the gate that pauses their queue).
Wanted = list[tuple[str, str]]
WANTED = f"""(SELECT * FROM {batch("name text, gate text")}
    WHERE NOT EXISTS (SELECT 1 FROM longtasks_gates WHERE name = b.gate)) b"""
QUEUED = "status = 'queued' AND name = b.name"
IN_TURN = "priority DESC, id"
# Not a parent that only waits for its children. Counts has every name, which opens the index.
HELD = f"""{LISTED} AND name IN (SELECT name FROM longtasks_counts WHERE status = 'running')
    AND status = 'running' AND verdict IS NULL"""

_CLAIM_COLUMNS = """id, name, priority, attempts, failures, crashes,
    coalesce(refused_since, run_at), owner, lane, overrides, trace, scheduled_for, args, NULL, 0"""
_HEADS = first_of_each(f"{QUEUED} AND hold = {READY}", IN_TURN, ":free", SKIP_LOCKED)
_CANDIDATES = f"""
SELECT place FROM (
    SELECT t.{ROW} AS place, t.priority, t.id FROM {WANTED} {_HEADS}
    UNION ALL SELECT {ROW}, priority, id FROM longtasks_tasks WHERE id {among("admitted")}
) candidates WHERE EXISTS (SELECT 1 FROM longtasks_workers WHERE id = :worker)
ORDER BY {IN_TURN} LIMIT :free
"""
_CLAIM = f"""
UPDATE longtasks_tasks
SET status = 'running', worker = :worker, attempts = attempts + 1, started_at = :now
WHERE {rows_in(_CANDIDATES)} RETURNING {_CLAIM_COLUMNS}
"""
_CARRIED = f"""
SELECT b.id, (SELECT state FROM longtasks_checkpoints WHERE task_id = b.id),
    coalesce((SELECT outputs FROM longtasks_reports WHERE task_id = b.id), 0)
FROM {batch("id text")}
"""


async def claim(
    turn: Turn, worker: str, wanted: Wanted, admitted: list[str], free: int
) -> list[Claim]:
    """The first in line among the wanted types' tasks and those that the gates admitted."""
    rows = await turn.rows(
        _CLAIM,
        batch=wanted or [("", "")],
        admitted=admitted,
        free=free,
        worker=worker,
        now=turn.now,
    )
    if rows:
        turn.news.add("task")
    claims = sorted(map(Claim._make, rows), key=lambda claim: (-claim.priority, claim.id))
    return await _with_earlier_work(turn, claims)


async def held_by(turn: Turn, worker: str, known: list[str]) -> list[Claim]:
    """Tasks that run under the worker's name unknown to it: a commit's reply was lost."""
    sql = f"""SELECT {_CLAIM_COLUMNS} FROM longtasks_tasks
        WHERE {HELD} AND worker = :worker AND NOT id {among("known")}"""
    rows = await turn.rows(sql, worker=worker, known=known)
    return await _with_earlier_work(turn, list(map(Claim._make, rows)))


async def _with_earlier_work(turn: Turn, claims: list[Claim]) -> list[Claim]:
    if not (repeats := [(claim.id,) for claim in claims if claim.attempt > 1]):
        return claims
    carried = {row[0]: row for row in await turn.rows(_CARRIED, batch=repeats)}
    return [
        c._replace(saved=carried[c.id][1], outputs=carried[c.id][2]) if c.id in carried else c
        for c in claims
    ]


# Not min(), which PostgreSQL plans as a scan if the table was small at the time.
_NEXT_DUE = "SELECT run_at FROM longtasks_tasks WHERE status = 'scheduled' ORDER BY run_at LIMIT 1"
_DUE = f"""SELECT {ROW} FROM longtasks_tasks WHERE status = 'scheduled' AND run_at <= :now
    ORDER BY run_at LIMIT 1000 {SKIP_LOCKED}"""


async def queue_due(turn: Turn) -> float | None:
    """Queues scheduled tasks whose time has come, and returns the next such time."""
    sql = f"UPDATE longtasks_tasks SET status = 'queued' WHERE {rows_in(_DUE)}"
    await turn.rows(sql, now=turn.now)
    turn.news.update(("task", "work"))
    return (await turn.rows(f"SELECT ({_NEXT_DUE})"))[0][0]  # type: ignore[no-any-return]


class Outlook(NamedTuple):
    ready: bool
    suspects: bool
    parked: bool
    next_due: float | None


def types_with(hold: int) -> str:
    # Not EXISTS, which PostgreSQL may turn into a join that reads a type's whole line.
    first = first_of_each(f"{QUEUED} AND hold = {hold}", IN_TURN, "1")
    return f"SELECT b.name FROM {WANTED} {first}"


_ANY = [f"EXISTS ({types_with(hold)})" for hold in (READY, SUSPECT, PARKED)]
_LOOK = f"SELECT {', '.join(_ANY)}, ({_NEXT_DUE})"
_UNWANTED = f"""
SELECT b.id, b.attempt, t.cancel_requested AND t.attempts = b.attempt AND t.status = 'running'
FROM {batch("id text, attempt int")} LEFT JOIN longtasks_tasks t ON t.id = b.id
WHERE t.id IS NULL OR t.cancel_requested OR t.attempts <> b.attempt OR t.status <> 'running'
"""


async def look(turn: Turn, wanted: Wanted) -> Outlook:
    """Whether a claim is worth the write lock."""
    return Outlook._make((await turn.rows(_LOOK, batch=wanted))[0])


async def unwanted(
    turn: Turn, attempts: list[tuple[str, int]]
) -> list[tuple[tuple[str, int], str]]:
    """Why some of these attempts must stop."""
    rows = await turn.rows(_UNWANTED, batch=attempts)
    return [((id, number), "canceled" if canceled else "lost") for id, number, canceled in rows]


# A pause lets running tasks go on. One that awaits its job's turn moves only when another ends.
_LEFT = f"""
SELECT {" OR ".join(_ANY)} OR ({_NEXT_DUE}) <= :now
    OR EXISTS (SELECT 1 FROM longtasks_tasks WHERE {HELD} AND (
        name IN (SELECT name FROM {batch("name text, gate text")})
        OR (job IS NOT NULL AND EXISTS ({types_with(AWAITS_RUN)}))))
"""


async def any_left(turn: Turn, wanted: Wanted) -> bool:
    return bool((await turn.rows(_LEFT, batch=wanted, now=turn.now))[0][0])
