"""What a worker reads about its work: what there is to claim, and what it must stop."""

from typing import NamedTuple

from sqlmodel import col, select

from ..model.records import Claim
from ..model.rules import RATE
from ..model.states import Blocked, Status, Stop
from . import limits, lines, pauses, signals, stats, transitions
from .conditions import CLAIMED, RUNNING, SCHEDULED, WantedType, claim_columns, types_with
from .engine.sql import among, batch, is_in
from .engine.turn import Turn
from .tables import DueJobs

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


_RUNS_ALONE = select(DueJobs.task_id).where(
    is_in(DueJobs.task_id, "ids"), col(DueJobs.alone) | col(DueJobs.serial)
)


async def unknown_to(turn: Turn, worker: str, known: list[str]) -> list[Claim]:
    """Tasks that run under the worker's id without its knowing: a commit's reply was lost."""
    claims = await turn.records(Claim, _UNKNOWN, worker=worker, known=known)
    return await completed(turn, claims)


async def completed(turn: Turn, claims: list[Claim]) -> list[Claim]:
    """With what few tasks have: the work of earlier attempts, and a job that must not overlap."""
    if runs := [claim.id for claim in claims if claim.scheduled_for]:
        alone = set(await turn.column(_RUNS_ALONE, ids=runs))
        claims = [claim._replace(alone=claim.id in alone) for claim in claims]
    if not (repeats := [(c.id, c.attempt) for c in claims if c.number > 1 or c.attempt > 1]):
        return claims
    rows = await turn.rows(_LEFT_BEHIND, batch=repeats)
    fields = "saved", "outputs", "has_steps", "log"
    left = {id: dict(zip(fields, rest, strict=True)) for id, *rest in rows}
    return [claim._replace(**left.get(claim.id, {})) for claim in claims]


class Workload(NamedTuple):
    """Whether a worker's types have queued tasks of each kind, and when the next comes due."""

    ready: bool = False
    crashed: bool = False
    blocked: bool = False
    next_due: float | None = None
    next_stale: float | None = None


_LONG_AGO = 1.0  # when a signal that must wake its task is due, whatever the clock has done since
# Not min() of a column, which PostgreSQL plans as a scan if the table was small at the time.
_NEXT_DUE = f"""SELECT min(due) FROM (
    SELECT (SELECT run_at FROM longtasks_tasks
        WHERE status = {SCHEDULED} ORDER BY run_at LIMIT 1) due
    UNION ALL
    SELECT (SELECT wake_at FROM longtasks_tasks WHERE wake_at IS NOT NULL ORDER BY wake_at LIMIT 1)
    UNION ALL
    SELECT (SELECT due_at FROM longtasks_rate_logs WHERE due_at IS NOT NULL ORDER BY due_at LIMIT 1)
    UNION ALL
    SELECT (SELECT {_LONG_AGO} FROM longtasks_signals WHERE must_wake ORDER BY sent_at LIMIT 1)
) firsts"""
_NEXT_STALE = (
    "SELECT stale_at FROM longtasks_tasks WHERE stale_at IS NOT NULL ORDER BY stale_at LIMIT 1"
)
_READY, _CRASHED, _BLOCKED = (
    f"EXISTS ({types_with(why)})" for why in (Blocked.NO, Blocked.CRASHED, Blocked.KEY)
)
_WORKLOAD = f"SELECT {_READY}, {_CRASHED}, {_BLOCKED}, ({_NEXT_DUE}), ({_NEXT_STALE})"


async def workload(turn: Turn, wanted: list[WantedType]) -> Workload:
    """It tells whether a claim is worth the write lock."""
    types = wanted or [WantedType("", "")]
    return await turn.record(Workload, _WORKLOAD, batch=types) or Workload()


async def queue_due(turn: Turn) -> float | None:
    """Queues the tasks whose time has come, and returns the next such time."""
    await transitions.queue_due(turn)
    await signals.wake_tasks(turn)
    await limits.reopen_rates(turn)
    await lines.fill_freed_places(turn)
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


# A pause lets running tasks go on. One behind its job or a key moves only when another ends.
_ANY_LEFT = f"""
SELECT {_READY} OR {_CRASHED} OR ({_NEXT_DUE}) <= :now
    OR ({_BLOCKED} AND EXISTS (SELECT 1 FROM longtasks_tasks WHERE blocked = {Blocked.KEY}
        AND blocked_by > '{RATE}' AND blocked_by < '{RATE}~'))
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
