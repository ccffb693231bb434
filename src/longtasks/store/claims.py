"""What a worker reads about its work: what there is to claim, and what it must stop."""

from typing import NamedTuple

from ..model.records import Claim
from ..model.states import Blocked, Status, Stop
from . import pauses, stats, transitions
from .conditions import CLAIMED, RUNNING, SCHEDULED, WantedType, claim_columns, types_with
from .engine.sql import among, batch
from .engine.turn import Turn

# Not EXISTS, which PostgreSQL may answer from a hash of every task's steps.
_LEFT_BEHIND = f"""
SELECT b.id, (SELECT state FROM longtasks_checkpoints WHERE task_id = b.id),
    coalesce((SELECT outputs FROM longtasks_reports WHERE task_id = b.id), 0),
    (SELECT 1 FROM longtasks_steps WHERE task_id = b.id LIMIT 1) IS NOT NULL,
    (SELECT log FROM longtasks_attempts WHERE task_id = b.id AND number = b.attempt)
FROM {batch("id text, attempt int")}
"""
_UNKNOWN = f"""SELECT {claim_columns()} FROM longtasks_tasks
    WHERE {CLAIMED} AND worker = :worker AND NOT id {among("known")}"""


async def take(
    turn: Turn, worker: str, wanted: list[WantedType], admitted: list[str], free: int
) -> list[Claim]:
    claims = await transitions.claim(turn, worker, wanted, admitted, free)
    return await _with_earlier_work(turn, claims)


async def unknown_to(turn: Turn, worker: str, known: list[str]) -> list[Claim]:
    """Tasks that run under the worker's id without its knowing: a commit's reply was lost."""
    claims = await turn.records(Claim, _UNKNOWN, worker=worker, known=known)
    return await _with_earlier_work(turn, claims)


async def _with_earlier_work(turn: Turn, claims: list[Claim]) -> list[Claim]:
    if not (repeats := [(claim.id, claim.attempt) for claim in claims if claim.has_run]):
        return claims
    rows = await turn.rows(_LEFT_BEHIND, batch=repeats)
    left = {id: dict(zip(Claim._field_defaults, rest, strict=True)) for id, *rest in rows}
    return [claim._replace(**left.get(claim.id, {})) for claim in claims]


class Workload(NamedTuple):
    """Whether a worker's types have queued tasks of each kind, and when the next comes due."""

    ready: bool = False
    crashed: bool = False
    limited: bool = False
    next_due: float | None = None


# Not min() of a column, which PostgreSQL plans as a scan if the table was small at the time.
_NEXT_DUE = f"""SELECT min(due) FROM (
    SELECT (SELECT run_at FROM longtasks_tasks
        WHERE status = {SCHEDULED} ORDER BY run_at LIMIT 1) due
    UNION ALL
    SELECT (SELECT wake_at FROM longtasks_tasks WHERE wake_at IS NOT NULL ORDER BY wake_at LIMIT 1)
) firsts"""
_ANY = [f"EXISTS ({types_with(why)})" for why in (Blocked.NO, Blocked.CRASHED, Blocked.LIMIT)]
_WORKLOAD = f"SELECT {', '.join(_ANY)}, ({_NEXT_DUE})"


async def workload(turn: Turn, wanted: list[WantedType]) -> Workload:
    """It tells whether a claim is worth the write lock."""
    return await turn.record(Workload, _WORKLOAD, batch=wanted) or Workload()


async def queue_due(turn: Turn) -> float | None:
    """Queues the tasks whose time has come, and returns the next such time."""
    await transitions.queue_due(turn)
    next_due: float | None = await turn.value(_NEXT_DUE)
    return next_due


_TO_STOP = f"""
SELECT b.id, b.claim, t.cancel_requested AND t.claims = b.claim AND t.status = {RUNNING}
FROM {batch("id text, claim int")} LEFT JOIN longtasks_tasks t ON t.id = b.id
WHERE t.id IS NULL OR t.cancel_requested OR t.claims <> b.claim OR t.status <> {RUNNING}
"""


async def to_stop(turn: Turn, claims: list[tuple[str, int]]) -> dict[tuple[str, int], Stop]:
    """Which of these claims' attempts must stop, and why."""
    rows = await turn.rows(_TO_STOP, batch=claims)
    return {(id, number): Stop.CANCELED if canceled else Stop.LOST for id, number, canceled in rows}


# A pause lets running tasks go on. One that awaits its job's turn moves only when another ends.
_ANY_LEFT = f"""
SELECT {" OR ".join(_ANY)} OR ({_NEXT_DUE}) <= :now
    OR EXISTS (SELECT 1 FROM longtasks_tasks WHERE {CLAIMED} AND (
        name IN (SELECT name FROM {batch("name text, queue text")})
        OR (job IS NOT NULL AND EXISTS ({types_with(Blocked.JOB)}))))
"""


async def remaining(turn: Turn, wanted: list[WantedType]) -> int:
    """0 once no task of these types can move. Until then, how many are running or queued."""
    if not (wanted and await turn.value(_ANY_LEFT, batch=wanted, now=turn.now)):
        return 0
    paused = await pauses.paused_queues(turn)
    moving = {type.name for type in wanted if type.queue not in paused}
    counted = sum(
        count.present
        for count in await stats.counts(turn)
        if count.status == Status.RUNNING
        or (count.status == Status.QUEUED and count.name in moving)
    )
    return max(counted, 1)  # one that has just come due is not counted as queued yet
