"""What an attempt writes while it runs, and its end. Each write must match the attempt's number."""

from ..values import Ending, Report
from ..views import error_text
from . import strays
from .claim import HELD
from .finish import CANCELED, Verdict, finish
from .sql import FOR_UPDATE, SUSPECT, Turn, among, batch, either

CRASH_LIMIT = 3

# Not a plain comparison, which would invite a plan that scans an index of statuses.
_CURRENT = "t.id = b.id AND t.attempts = b.attempt AND t.status || '' = 'running'"
_FENCE = f"""
SELECT t.id, t.attempts FROM {batch("id text, attempt int")} CROSS JOIN longtasks_tasks t
WHERE {_CURRENT} AND t.verdict IS NULL {either("", "FOR SHARE OF t")}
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
SELECT t.id, b.attempt, t.worker, t.started_at, b.at, b.outcome, b.error, b.log
FROM {batch("id text, attempt int, at float, outcome text, error text, log text")}
CROSS JOIN longtasks_tasks t WHERE t.id = b.id
ON CONFLICT (task_id, number) DO UPDATE SET finished_at = excluded.finished_at,
    outcome = excluded.outcome, error = excluded.error, log = coalesce(excluded.log, a.log)
"""


async def report(turn: Turn, reports: list[tuple[str, int, Report]]) -> list[bool]:
    """False for a report whose attempt is no longer the task's."""
    current = {tuple(row) for row in await turn.rows(_FENCE, batch=[r[:2] for r in reports])}
    kept = [r for r in reports if r[:2] in current]
    writes = {
        _PROGRESS: [
            (id, r.progress, r.outputs[-1][0] if r.outputs else None)
            for id, _, r in kept
            if r.progress or r.outputs
        ],
        _OUTPUTS: [(id, attempt, *output) for id, attempt, r in kept for output in r.outputs],
        _CHECKPOINTS: [(id, r.state) for id, _, r in kept if r.state],
        _RECORD: [(id, attempt, None, "running", None, r.log) for id, attempt, r in kept if r.log],
    }
    for statement, rows in writes.items():
        if rows:
            await turn.rows(statement, batch=rows)
    if writes[_PROGRESS]:
        turn.news.add("task")
    return [r[:2] in current for r in reports]


_AGAIN = f"""
UPDATE longtasks_tasks AS t SET
    status = CASE WHEN b.at > :now THEN 'scheduled' ELSE 'queued' END,
    run_at = CASE WHEN b.at > 0 THEN b.at ELSE t.run_at END,
    refused_since = CASE WHEN b.outcome = 'refused' THEN coalesce(refused_since, run_at) END,
    failures = failures + CASE WHEN b.outcome IN ('failed', 'timeout') THEN 1 ELSE 0 END,
    hold = CASE WHEN b.outcome = 'crashed' THEN {SUSPECT} ELSE hold END
FROM {batch("id text, attempt int, at float, outcome text")}
WHERE {_CURRENT} AND verdict IS NULL AND NOT cancel_requested
RETURNING {either("id", "t.id")}, lane
"""
_INTERRUPT = f"""
UPDATE longtasks_tasks AS t SET interruptions = interruptions + 1, crashes = crashes + b.crash
FROM {batch("id text, attempt int, crash int")} WHERE {_CURRENT} AND verdict IS NULL
RETURNING {either("id", "t.id")}, resumes, crashes
"""


async def end(turn: Turn, endings: list[Ending]) -> list[bool]:
    """Ends attempts, however they went. False for one that was no longer its task's."""
    # A worker can hold a lost attempt beside its successor. The rest goes by id, so drop those.
    latest = {e.task_id: e for e in sorted(endings, key=lambda e: e.attempt)}
    accepted = await _end(turn, list(latest.values()))
    return [e.task_id in accepted and latest[e.task_id] is e for e in endings]


async def _end(turn: Turn, endings: list[Ending]) -> set[str]:
    if reports := [(e.task_id, e.attempt, e.report) for e in endings if e.report]:
        await report(turn, reports)
    if abandoned := [(e.task_id, e.attempt) for e in endings if e.abandoned]:
        await strays.add(turn, abandoned)
    decided = await _count_interruptions(turn, endings)
    again: set[str] = set()
    if rows := [
        (e.task_id, e.attempt, e.again_at, e.outcome) for e in decided if e.again_at is not None
    ]:
        for task_id, lane in await turn.rows(_AGAIN, batch=rows, now=turn.now):
            again.add(task_id)
            turn.freed += [] if lane is None else [lane]
        turn.news.update(("task", "work"))
    ended = await finish(turn, [_verdict(e) for e in decided if e.task_id not in again])
    accepted = again | ended.keys()
    if records := [
        (e.task_id, e.attempt, turn.now, _OUTCOMES.get(e.outcome, e.outcome), e.error, None)
        for e in decided
        if e.task_id in accepted and (e.outcome != "succeeded" or e.logged or ended[e.task_id])
    ]:
        await turn.rows(_RECORD, batch=records)
    return accepted


_OUTCOMES = {"crashed": "interrupted", "shutdown": "interrupted"}


def _verdict(ending: Ending) -> Verdict:
    task = ending.task_id, ending.attempt, "running"
    if ending.outcome == "succeeded":
        return Verdict(*task, "succeeded", ending.result, None)
    if ending.outcome == "canceled" or ending.again_at is not None:  # a cancel stopped the retry
        return Verdict(*task, "canceled", None, CANCELED)
    return Verdict(*task, "failed", None, ending.error)


async def _count_interruptions(turn: Turn, endings: list[Ending]) -> list[Ending]:
    """Counts the attempts that were cut short, and settles whether their tasks resume."""
    cut = [
        (e.task_id, e.attempt, int(e.outcome == "crashed"))
        for e in endings
        if e.outcome in _OUTCOMES
    ]
    if not cut:
        return endings
    counted = {row[0]: row for row in await turn.rows(_INTERRUPT, batch=cut)}

    def decide(ending: Ending) -> Ending:
        if ending.outcome not in _OUTCOMES or ending.task_id not in counted:
            return ending
        _, resumes, crashes = counted[ending.task_id]
        cause = "a crash" if ending.outcome == "crashed" else "a shutdown"
        message = f"The task was interrupted by {cause}."
        if crashes >= CRASH_LIMIT:
            message = f"The task was interrupted by {crashes} crashes, and is not run again."
        elif not resumes:
            message += " Start it again if you still need it."
        error = error_text("interrupted", message, ending.error)
        return ending._replace(
            error=error, again_at=0 if resumes and crashes < CRASH_LIMIT else None
        )

    return list(map(decide, endings))


async def interrupt(turn: Turn, workers: list[str], *, crashed: bool) -> int:
    """Ends the attempts of workers that are gone."""
    sql = f"""SELECT id, attempts FROM longtasks_tasks
        WHERE {HELD} AND worker {among("workers")} {FOR_UPDATE}"""
    rows = await turn.rows(sql, workers=workers)
    await end(
        turn, [Ending(id, number, "crashed" if crashed else "shutdown") for id, number in rows]
    )
    return len(rows)
