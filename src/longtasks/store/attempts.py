"""What an attempt writes while it runs, and its end. Each write must name the task's claim."""

from collections.abc import Mapping
from operator import attrgetter
from typing import NamedTuple

from sqlmodel import col, select

from ..model import endings
from ..model.endings import SUCCEEDED, Ending, Exit, ExitKind, Policy
from ..model.history import failure_of
from ..model.records import Claim, Report
from ..model.states import FAILURES, Outcome, Status, Stop
from . import abandoned, control, crashes, finishing, steps, transitions
from .conditions import CLAIMED, UNDER_CLAIM, claim_columns
from .engine.sql import FOR_UPDATE, among, batch, columns, either, param
from .engine.turn import Topic, Turn
from .history import add as add_to_history
from .tables import Attempts, Tasks
from .transitions import Finish, Requeue, Unload

_FENCE = f"""
SELECT t.id, t.claims, t.attempts FROM {batch("id text, claim int")} CROSS JOIN longtasks_tasks t
WHERE {UNDER_CLAIM} {either("", "FOR SHARE OF t")}
"""
_PROGRESS = f"""
INSERT INTO longtasks_reports AS r (task_id, progress, outputs)
SELECT * FROM {batch("id text, progress text, outputs int")} WHERE true
ON CONFLICT (task_id) DO UPDATE SET progress = coalesce(excluded.progress, r.progress),
    outputs = coalesce(excluded.outputs, r.outputs)
"""
_OUTPUTS = f"""
INSERT INTO longtasks_outputs (task_id, attempt, number, value)
SELECT * FROM {batch("id text, attempt int, number int, value text")} WHERE true
ON CONFLICT DO NOTHING
"""
_CHECKPOINTS = f"""
INSERT INTO longtasks_checkpoints (task_id, state)
SELECT * FROM {batch("id text, state text")} WHERE true
ON CONFLICT (task_id) DO UPDATE SET state = excluded.state
"""
_RECORD = f"""
INSERT INTO longtasks_attempts AS a
    (task_id, number, worker, started_at, finished_at, outcome, error, log)
SELECT t.id, t.attempts, t.worker, t.started_at, b.at, b.outcome, b.error, b.log
FROM {batch("id text, at float, outcome text, error text, log text")}
CROSS JOIN longtasks_tasks t WHERE t.id = b.id
ON CONFLICT (task_id, number) DO UPDATE SET finished_at = excluded.finished_at,
    outcome = excluded.outcome, error = excluded.error, log = coalesce(excluded.log, a.log)
"""


async def report(turn: Turn, reports: list[Report]) -> list[bool]:
    """False for a report whose claim is no longer the task's."""
    rows = await turn.rows(_FENCE, batch=[(r.task_id, r.claim) for r in reports])
    attempts = {(task_id, claim): attempt for task_id, claim, attempt in rows}
    kept = [r for r in reports if (r.task_id, r.claim) in attempts]
    writes = {
        _PROGRESS: [
            (r.task_id, r.progress, r.last_output if r.outputs else None)
            for r in kept
            if r.progress or r.outputs
        ],
        _OUTPUTS: [
            (r.task_id, attempts[r.task_id, r.claim], number, value)
            for r in kept
            for number, value in enumerate(r.outputs, r.last_output - len(r.outputs) + 1)
        ],
        _CHECKPOINTS: [(r.task_id, r.state) for r in kept if r.state],
        _RECORD: [(r.task_id, None, Status.RUNNING, None, r.log) for r in kept if r.log],
    }
    for statement, values in writes.items():
        if values:
            await turn.rows(statement, batch=values)
    if writes[_PROGRESS]:
        turn.topics.add(Topic.TASK)
    return [(r.task_id, r.claim) in attempts for r in reports]


class End(NamedTuple):
    task_id: str
    claim: int
    ending: Ending
    report: Report | None = None
    logged: bool = False
    abandoned: bool = False


_COUNT_INTERRUPTIONS = f"""
UPDATE longtasks_tasks AS t SET interruptions = interruptions + 1
FROM {batch("id text, claim int")} WHERE {UNDER_CLAIM}
"""


async def end(turn: Turn, ends: list[End], last_seen: Mapping[str, float] = {}) -> list[bool]:
    """Ends attempts, however they went. False for one whose claim was no longer its task's.

    `last_seen` has the last heartbeat of each worker whose death ends them.
    """
    latest = {e.task_id: e for e in ends}
    if len(latest) < len(ends):  # what follows goes by id, so keep only each task's newest ending
        latest = {e.task_id: e for e in sorted(ends, key=attrgetter("claim"))}
    judged = dict(latest)
    if crashed := [(e.task_id, e.claim) for e in latest.values() if e.ending.crashed]:
        for task_id, verdict in (await crashes.judge(turn, crashed, last_seen)).items():
            ending = endings.after_verdict(latest[task_id].ending, verdict)
            judged[task_id] = latest[task_id]._replace(ending=ending)
    accepted = await _end(turn, list(judged.values()))
    if len(accepted) == len(ends):
        return [True] * len(ends)
    return [e.task_id in accepted and latest[e.task_id] is e for e in ends]


async def _end(turn: Turn, ends: list[End]) -> set[str]:
    # A success with nothing to report or record needs only its task's row, which tells the rest.
    notable = [
        e for e in ends if e.ending.outcome is not SUCCEEDED or e.report or e.logged or e.abandoned
    ]
    if reports := [e.report for e in notable if e.report]:
        await report(turn, reports)
    if still_running := [(e.task_id, e.claim) for e in notable if e.abandoned]:
        await abandoned.add(turn, still_running)
    troubled = {e.task_id: e for e in notable if e.ending.outcome is not SUCCEEDED}
    if interrupted := [e for e in troubled.values() if e.ending.outcome == Outcome.INTERRUPTED]:
        await turn.rows(_COUNT_INTERRUPTIONS, batch=[(e.task_id, e.claim) for e in interrupted])
    again = [e for e in troubled.values() if e.ending.again_at is not None]
    unloaded = await transitions.wait(turn, [_unload(e) for e in again if e.ending.waits])
    requeued = await transitions.requeue(turn, [_requeue(e) for e in again if not e.ending.waits])
    finished, parents = await finishing.finish(turn, _finishes(ends, but=unloaded | requeued))
    accepted = requeued.union(finished)
    turn.interrupted += [
        e.task_id for e in interrupted if e.ending.again_at is None and e.task_id in accepted
    ]
    for task_id in accepted & troubled.keys():
        await steps.run_again(turn, task_id, troubled[task_id].ending.steps)
    for parent in parents:
        children = await steps.abandoned_children(turn, parent, succeeded=parent not in troubled)
        await control.abandon(turn, parent, children)
    if recorded := accepted & {*troubled, *parents, *(e.task_id for e in notable if e.logged)}:
        await turn.rows(
            _RECORD, batch=[_record(e, turn.now) for e in ends if e.task_id in recorded]
        )
    return accepted | unloaded


def _record(end: End, now: float) -> tuple[object, ...]:
    """One that was to wait is recorded only if a cancel came first."""
    outcome = Outcome.CANCELED if end.ending.waits else end.ending.outcome
    return end.task_id, now, outcome, end.ending.error, None


def _unload(end: End) -> Unload:
    return Unload(end.task_id, end.claim, end.ending.again_at or None, end.ending.waits)


def _requeue(end: End) -> Requeue:
    outcome, at = end.ending.outcome, end.ending.again_at or 0.0
    how = outcome in FAILURES, outcome == Outcome.REFUSED, outcome == Outcome.INTERRUPTED
    return Requeue(end.task_id, end.claim, at, *how, end.ending.crashed)


def _finishes(ends: list[End], but: set[str]) -> list[Finish]:
    finishes: list[Finish] = []
    running, success = Status.RUNNING.value, (Status.SUCCEEDED.value, None)
    for task_id, claim, ending, _, _, _ in ends:
        if task_id not in but:
            status, error = success if ending.outcome is SUCCEEDED else endings.failed_as(ending)
            finishes.append((task_id, claim, running, status, ending.result, error))
    return finishes


_OF_WORKERS = f"""SELECT {claim_columns(args=False)} FROM longtasks_tasks
    WHERE {CLAIMED} AND worker {among("workers")} {FOR_UPDATE}"""


async def interrupt(turn: Turn, last_seen: Mapping[str, float], why: Stop) -> int:
    """Ends the attempts of workers that are gone, and returns how many there were."""
    claims = await turn.records(Claim, _OF_WORKERS, workers=list(last_seen))

    def ending_of(claim: Claim) -> Ending:
        if why == Stop.LOST:
            return endings.crash(claim)
        return endings.decide(claim, Exit(ExitKind.DIED), why, Policy(), turn.now)

    decided = [(claim, ending_of(claim)) for claim in claims]
    await end(turn, [End(c.id, c.number, ending) for c, ending in decided], last_seen)
    ended = [(c.name, e.outcome, turn.now, None, None, failure_of(c, e)) for c, e in decided]
    await add_to_history(turn, ended)
    return len(claims)


class AttemptRow(NamedTuple):
    number: int
    worker: str | None
    started_at: float | None
    finished_at: float | None
    outcome: str
    error: str | None = None
    log: str | None = None


_RECORDED = select(*columns(Attempts, AttemptRow)).where(col(Attempts.task_id) == param("id"))
_LATEST = select(
    *(
        col(c)
        for c in (Tasks.attempts, Tasks.worker, Tasks.started_at, Tasks.finished_at, Tasks.status)
    )
).where(col(Tasks.id) == param("id"), col(Tasks.attempts) > 0)


async def history(turn: Turn, task_id: str) -> list[AttemptRow]:
    """Oldest first. The latest is read from its task, unless its end was recorded."""
    found = {row.number: row for row in await turn.records(AttemptRow, _RECORDED, id=task_id)}
    for latest in await turn.records(AttemptRow, _LATEST, id=task_id):
        recorded = found.get(latest.number, latest)
        found[latest.number] = (
            recorded if recorded.finished_at else latest._replace(log=recorded.log)
        )
    return sorted(found.values())
