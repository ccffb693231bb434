"""Every change of a task's state, each a named verb. No other statement sets one.

`model.states.MOVES` lists the moves, and a CHECK in `tables` refuses an impossible combination.
What must follow from a change in the same transaction is the caller's job.
"""

import dataclasses
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from ..model.endings import CANCELED_ERROR
from ..model.records import Claim, NewTask
from ..model.states import Blocked
from .conditions import (
    CANCELED,
    FAILED,
    QUEUED,
    RUNNING,
    SCHEDULED,
    START_ORDER,
    STATUS,
    UNDER_CLAIM,
    WAITING,
    WantedType,
    claim_columns,
    first_of_each,
    next_in_line,
)
from .engine.sql import ROW, SKIP_LOCKED, among, batch, batch_of, either, rows_in
from .engine.turn import Topic, Turn
from .tables import Tasks


def _returning(record: type[NamedTuple]) -> str:
    # SQLite refuses the table's name here, and PostgreSQL needs it beside a batch.
    return f"RETURNING {', '.join(either(name, f't.{name}') for name in record._fields)}"


_GIVEN = [field.name for field in dataclasses.fields(NewTask) if field.name in Tasks.model_fields]
_given = attrgetter(*_GIVEN)
_CREATED = {name: name for name in _GIVEN} | {
    "created_at": ":now",
    "status": f"CASE WHEN run_at > :now THEN {SCHEDULED} ELSE {QUEUED} END",
    "run_at": "CASE WHEN run_at > 0 THEN run_at ELSE :now END",
    "linked": "parent IS NOT NULL",
}
_CREATE = f"""
INSERT INTO longtasks_tasks ({", ".join(_CREATED)})
SELECT {", ".join(_CREATED.values())} FROM {batch_of(Tasks, _GIVEN)}
"""


async def create(turn: Turn, tasks: list[NewTask]) -> None:
    if tasks:
        await turn.rows(_CREATE, batch=list(map(_given, tasks)), now=turn.now)
        turn.topics.add(Topic.READY)
        if max(task.run_at for task in tasks) > turn.now:
            turn.topics.add(Topic.WORK)


_DUE = f"""SELECT {ROW} FROM longtasks_tasks WHERE status = {SCHEDULED} AND run_at <= :now
    ORDER BY run_at LIMIT 1000 {SKIP_LOCKED}"""
_QUEUE_DUE = f"UPDATE longtasks_tasks SET status = {QUEUED} WHERE {rows_in(_DUE)}"


_QUEUE_AGAIN = f"""status = {QUEUED},
    blocked = CASE WHEN crashes > 0 THEN {Blocked.CRASHED} ELSE {Blocked.NO} END"""
_WAKING = f"""SELECT {ROW} FROM longtasks_tasks WHERE wake_at <= :now
    ORDER BY wake_at LIMIT 1000 {SKIP_LOCKED}"""
_WAKE_DUE = f"""UPDATE longtasks_tasks SET {_QUEUE_AGAIN}, run_at = wake_at, wake_at = NULL
    WHERE {rows_in(_WAKING)}"""


async def queue_due(turn: Turn) -> None:
    """Queues some of the scheduled and the waiting tasks whose time has come."""
    for statement in _QUEUE_DUE, _WAKE_DUE:
        await turn.rows(statement, now=turn.now)
    turn.topics.update((Topic.TASK, Topic.WORK))


class Hurry(NamedTuple):
    id: str
    run_at: float
    priority: int


# A task that waits for a retry keeps its time, or repeated starts would undo the delay.
_SOONER = f"{STATUS} = {SCHEDULED} AND t.attempts = 0 AND b.run_at < t.run_at"
_HURRY = f"""
UPDATE longtasks_tasks AS t SET
    priority = CASE WHEN b.priority > t.priority THEN b.priority ELSE t.priority END,
    run_at = CASE WHEN {_SOONER} THEN b.run_at ELSE t.run_at END,
    status = CASE WHEN {_SOONER} AND b.run_at <= :now THEN {QUEUED} ELSE t.status END
FROM {batch_of(Tasks, Hurry._fields)}
WHERE t.id = b.id AND (b.priority > t.priority OR {_SOONER}) RETURNING 1
"""


async def hurry(turn: Turn, wishes: list[Hurry]) -> None:
    """Gives each task the earlier time and the higher priority."""
    if wishes and await turn.rows(_HURRY, batch=wishes, now=turn.now):
        turn.topics.update((Topic.TASK, Topic.WORK))


_CANDIDATES = f"""
SELECT place FROM (
    SELECT t.{ROW} AS place, t.priority, t.id FROM {next_in_line(Blocked.NO, ":free", SKIP_LOCKED)}
    UNION ALL SELECT {ROW}, priority, id FROM longtasks_tasks WHERE id {among("admitted")}
) candidates WHERE EXISTS (SELECT 1 FROM longtasks_workers WHERE id = :worker)
ORDER BY {START_ORDER} LIMIT :free
"""
_CLAIM = f"""
UPDATE longtasks_tasks SET status = {RUNNING}, blocked = {Blocked.NO}, worker = :worker,
    claims = claims + 1, wake_requested = false,
    attempts = CASE WHEN waits IS NULL THEN attempts + 1 ELSE attempts END,
    started_at = CASE WHEN waits IS NULL THEN :now ELSE started_at END
WHERE {rows_in(_CANDIDATES)} RETURNING {claim_columns()}
"""


async def claim(
    turn: Turn, worker: str, wanted: list[WantedType], admitted: list[str], free: int
) -> list[Claim]:
    """Gives a worker the first in line among its types' tasks and the admitted ones."""
    types = wanted or [WantedType("", "")]
    claims = await turn.records(
        Claim, _CLAIM, batch=types, admitted=admitted, free=free, worker=worker, now=turn.now
    )
    if claims:
        turn.topics.add(Topic.TASK)
    return sorted(claims, key=lambda claim: (-claim.priority, claim.id))


_FRONT = f"""SELECT {ROW} FROM longtasks_tasks
    WHERE status = {QUEUED} AND name = :name AND blocked = {Blocked.NO}
    ORDER BY {START_ORDER} LIMIT 1000 {SKIP_LOCKED}"""
_BLOCK_BY_LIMIT = f"""
UPDATE longtasks_tasks SET blocked = {Blocked.LIMIT}, limit_key = coalesce(limit_key, '')
WHERE {rows_in(_FRONT)} AND coalesce(limit_key, '') {among("keys")} AND NOT id {among("admitted")}
RETURNING 1
"""
_FIRST_BLOCKED = first_of_each(
    f"blocked = {Blocked.LIMIT} AND limit_key = b.limit_key", START_ORDER, ":most", SKIP_LOCKED
)
_UNBLOCK_BY_LIMIT = f"""
UPDATE longtasks_tasks SET blocked = {Blocked.NO}
WHERE {rows_in(f"SELECT t.{ROW} FROM {batch('limit_key text')} {_FIRST_BLOCKED}")} RETURNING 1
"""


async def block_by_limit(turn: Turn, name: str, full: list[str], admitted: list[str]) -> bool:
    """Takes the tasks of full limit keys off the front of a type's line. True if there were any."""
    return bool(await turn.rows(_BLOCK_BY_LIMIT, name=name, keys=full, admitted=admitted))


async def unblock_by_limit(turn: Turn, limit_keys: list[str], most: int) -> None:
    """Lets so many tasks of each limit key back into line."""
    if await turn.rows(_UNBLOCK_BY_LIMIT, batch=[(key,) for key in limit_keys], most=most):
        turn.topics.add(Topic.WORK)


_SET_BLOCKED = f"""UPDATE longtasks_tasks AS t SET blocked = :blocked
    WHERE id {among("ids")} AND {STATUS} = {QUEUED}"""


async def block_by_job(turn: Turn, ids: list[str]) -> None:
    await turn.rows(_SET_BLOCKED, ids=ids, blocked=int(Blocked.JOB))


async def unblock_by_job(turn: Turn, ids: list[str]) -> None:
    await turn.rows(_SET_BLOCKED, ids=ids, blocked=int(Blocked.NO))
    turn.topics.add(Topic.WORK)


class Requeue(NamedTuple):
    id: str
    claim: int
    at: float  # 0 keeps its time
    failed: bool
    refused: bool


class _Released(NamedTuple):
    id: str
    limit_key: str | None


_REQUEUE = f"""
UPDATE longtasks_tasks AS t SET
    status = CASE WHEN b.at > :now THEN {SCHEDULED} ELSE {QUEUED} END,
    blocked = CASE WHEN crashes > 0 THEN {Blocked.CRASHED} ELSE {Blocked.NO} END,
    run_at = CASE WHEN b.at > 0 THEN b.at ELSE t.run_at END,
    refused_since = CASE WHEN b.refused THEN coalesce(refused_since, run_at) END,
    failures = failures + CASE WHEN b.failed THEN 1 ELSE 0 END, waits = NULL
FROM {batch("id text, claim int, at float, failed bool, refused bool")}
WHERE {UNDER_CLAIM} AND NOT cancel_requested {_returning(_Released)}
"""


async def _release(turn: Turn, statement: str, tasks: Sequence[object]) -> set[str]:
    if not tasks:
        return set()
    released = await turn.records(_Released, statement, batch=tasks, now=turn.now)
    turn.freed += [task.limit_key for task in released if task.limit_key is not None]
    turn.topics.update((Topic.TASK, Topic.WORK))
    return {task.id for task in released}


async def requeue(turn: Turn, tasks: list[Requeue]) -> set[str]:
    """Puts claimed tasks back for another attempt, unless they are canceled. Returns which."""
    return await _release(turn, _REQUEUE, tasks)


class Unload(NamedTuple):
    id: str
    claim: int
    wake_at: float | None
    waits: str | None


_WAIT = f"""
UPDATE longtasks_tasks AS t SET waits = b.waits,
    status = CASE WHEN wake_requested THEN {QUEUED} ELSE {WAITING} END,
    blocked = CASE WHEN wake_requested AND crashes > 0 THEN {Blocked.CRASHED} ELSE {Blocked.NO} END,
    run_at = CASE WHEN wake_requested THEN :now ELSE run_at END,
    wake_at = CASE WHEN NOT wake_requested THEN b.wake_at END
FROM {batch("id text, claim int, wake_at float, waits text")}
WHERE {UNDER_CLAIM} AND NOT cancel_requested {_returning(_Released)}
"""


async def wait(turn: Turn, tasks: list[Unload]) -> set[str]:
    """Like `requeue`, for tasks that wait. One that was woken meanwhile is queued at once."""
    return await _release(turn, _WAIT, tasks)


# In this order: the first locks the row, so the task cannot begin to wait between the two.
_REQUEST_WAKE = f"UPDATE longtasks_tasks SET wake_requested = true WHERE id {among('ids')}"
_WAKE = f"""UPDATE longtasks_tasks AS t SET {_QUEUE_AGAIN}, run_at = :now, wake_at = NULL
    WHERE id {among("ids")} AND {STATUS} = {WAITING}"""


async def wake(turn: Turn, ids: list[str]) -> None:
    """Something that these tasks wait for has come. Any that is still running will not wait."""
    if ids:
        await turn.rows(_REQUEST_WAKE, ids=ids)
        await turn.rows(_WAKE, ids=ids, now=turn.now)
        turn.topics.update((Topic.TASK, Topic.WORK))


class Finish(NamedTuple):
    """It takes effect only if the task still has this claim number and the status `was`."""

    id: str
    claim: int
    was: str
    status: str
    result: str | None
    error: str | None


class Finished(NamedTuple):
    id: str
    children: int
    linked: bool
    needs_others: bool
    job: str | None
    limit_key: str | None
    unique_key: str | None
    webhook: str | None
    follow_ups: str | None


# What goes wrong after a cancel was asked for is the cancel's doing.
_CANCEL_WINS = f"t.cancel_requested AND b.status = {FAILED}"
_FINAL = f"CASE WHEN {_CANCEL_WINS} THEN {CANCELED} ELSE b.status END"
_FINISH = f"""
UPDATE longtasks_tasks AS t SET
    status = CASE WHEN children = 0 THEN {_FINAL} ELSE {RUNNING} END,
    pending_status = CASE WHEN children > 0 THEN {_FINAL} END,
    finished_at = CASE WHEN children = 0 THEN CAST(:now AS float) END,
    expires_at = CASE WHEN children = 0 THEN :now + retention END,
    cancel_requested = cancel_requested OR b.was <> {RUNNING},
    blocked = {Blocked.NO}, waits = NULL, wake_at = NULL, result = b.result,
    error = CASE WHEN {_CANCEL_WINS} THEN :canceled ELSE b.error END
FROM {batch("id text, claim int, was text, status text, result text, error text")}
WHERE t.id = b.id AND t.claims = b.claim AND {STATUS} = b.was AND t.pending_status IS NULL
{_returning(Finished)}
"""


async def finish(turn: Turn, tasks: list[Finish]) -> list[Finished]:
    """A task with children only notes its status as pending, and runs on until `close`."""
    if not tasks:
        return []
    done = await turn.records(Finished, _FINISH, batch=tasks, now=turn.now, canceled=CANCELED_ERROR)
    turn.freed += [task.limit_key for task in done if task.limit_key is not None]
    turn.topics.add(Topic.TASK)
    return done


_CLOSE = f"""
UPDATE longtasks_tasks AS t SET status = :status, pending_status = NULL, finished_at = :now,
    error = coalesce(:error, error)
WHERE id = :id {_returning(Finished)}
"""


async def close(turn: Turn, parent: str, status: str, error: str | None) -> list[Finished]:
    """Finishes a parent whose code and children have all ended."""
    turn.topics.add(Topic.TASK)
    return await turn.records(Finished, _CLOSE, id=parent, status=status, error=error, now=turn.now)


_REQUEST_CANCEL = f"UPDATE longtasks_tasks SET cancel_requested = true WHERE id {among('ids')}"


async def request_cancel(turn: Turn, claims: list[tuple[str, int]]) -> None:
    """Asks the workers of running tasks to stop them."""
    if claims:
        await turn.rows(_REQUEST_CANCEL, ids=[task_id for task_id, _ in claims])
        turn.canceled.update(claims)
        turn.topics.update((Topic.TASK, Topic.WORK))


_RETRY = f"""
UPDATE longtasks_tasks SET status = {QUEUED}, failures = 0, crashes = 0, cancel_requested = false,
    error = NULL, result = NULL, run_at = :now, refused_since = NULL, finished_at = NULL,
    expires_at = NULL
WHERE id {among("ids")}
"""


async def retry(turn: Turn, ids: list[str]) -> None:
    """Queues failed and canceled tasks again, with all their retries."""
    await turn.rows(_RETRY, ids=ids, now=turn.now)
    turn.topics.update((Topic.TASK, Topic.WORK))
