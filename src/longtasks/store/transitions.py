"""Every change of a task's state, each a named verb. No other statement sets one.

`model.states.MOVES` lists the moves, and a CHECK in `tables` refuses an impossible combination.
What must follow from a change in the same transaction is the caller's job.
"""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from pydantic_core import from_json

from ..model import rules
from ..model.blame import SUSPECT_AFTER
from ..model.endings import CANCELED_ERROR
from ..model.records import Claim, NewTask
from ..model.states import Blocked
from .conditions import (
    CANCELED,
    FAILED,
    NOT_STALE,
    QUEUED,
    RUNNING,
    SCHEDULED,
    START_ORDER,
    STATUS,
    UNDER_CLAIM,
    WAITING,
    WANTED,
    WantedType,
    claim_columns,
    first_of_each,
    next_in_line,
)
from .engine.sql import ROW, SKIP_LOCKED, among, among_few, batch, batch_of, either, rows_in
from .engine.turn import Topic, Turn
from .tables import Tasks

# SQLite refuses the table's name here, and PostgreSQL needs it beside a batch.
_RETURNING_ID = f"RETURNING {either('id', 't.id')}"

_GIVEN = [field.name for field in dataclasses.fields(NewTask) if field.name in Tasks.model_fields]
_given = attrgetter(*_GIVEN)
_CREATED = {name: name for name in _GIVEN} | {
    "created_at": ":now",
    "status": f"CASE WHEN run_at > :now THEN {SCHEDULED} ELSE {QUEUED} END",
    "run_at": "CASE WHEN run_at > 0 THEN run_at ELSE :now END",
    "linked": "parent IS NOT NULL",
    "party": "coalesce('job ' || job, 'owner ' || owner, '')",
    "blocked_by": "line",
    # A job's run does not wait for a debounced start that has not begun.
    "order_at": f"""CASE WHEN job IS NOT NULL AND line LIKE '{rules.DEBOUNCED}%' THEN 1
        WHEN line LIKE '{rules.ORDER}%' THEN CAST(:back AS float) END""",
}
_CREATE = f"""
INSERT INTO longtasks_tasks ({", ".join(_CREATED)})
SELECT {", ".join(_CREATED.values())} FROM {batch_of(Tasks, _GIVEN)}
"""


async def create(turn: Turn, tasks: list[NewTask]) -> None:
    if not tasks:
        return
    back = turn.now
    if ruled := [task for task in tasks if task.limit_key or task.start_within]:
        _place(turn, ruled)
        back = await _back_of_orders(turn, (task.line for task in ruled))
    await turn.rows(_CREATE, batch=list(map(_given, tasks)), now=turn.now, back=back)
    turn.topics.add(Topic.READY)
    if ruled or max(task.run_at for task in tasks) > turn.now:
        turn.topics.add(Topic.WORK)


def _place(turn: Turn, tasks: list[NewTask]) -> None:
    """Sets their deadlines, and puts them at the back of their lines."""
    line_of, seen = functools.cache(rules.line_of), set()
    for task in tasks:
        if task.start_within:
            task.stale_at = (task.due or turn.now) + task.start_within
        if task.limit_key:
            task.line = line_of(task.name, task.owner, task.job, task.limit_key)
        if task.line and task.blocked != Blocked.JOB:
            # A caller's own transaction takes none of our locks, so it cannot move a line up.
            in_sight = task.run_at > turn.now or (turn.borrowed and task.line not in seen)
            task.blocked = Blocked.NO if in_sight else Blocked.KEY
            seen.add(task.line)
    turn.freed += seen


_LAST = first_of_each(
    "line = b.key AND order_at IS NOT NULL AND finished_at IS NULL", "order_at DESC, id DESC", "1"
)
_LAST_IN_ORDERS = f"SELECT max(t.order_at) FROM {batch('key text')} {_LAST}"


async def _back_of_orders(turn: Turn, lines: Iterable[str | None]) -> float:
    """A place behind all their tasks. The time is none: a clock can be set back, or lag another."""
    orders = [(line,) for line in set(lines) if line and line.startswith(rules.ORDER)]
    last = await turn.value(_LAST_IN_ORDERS, batch=orders) if orders else None
    return max(turn.now, float(last or 0) + 1e-6)


_IN_LINE = f"""status = {QUEUED}, blocked_by = line, blocked_at = NULL,
    blocked = CASE WHEN line IS NULL THEN {Blocked.NO} ELSE {Blocked.KEY} END"""
_DUE = f"""SELECT {ROW} FROM longtasks_tasks WHERE status = {SCHEDULED} AND run_at <= :now
    ORDER BY run_at LIMIT 1000 {SKIP_LOCKED}"""
_QUEUE_DUE = f"UPDATE longtasks_tasks SET {_IN_LINE} WHERE {rows_in(_DUE)} RETURNING line"
_WAKING = f"""SELECT {ROW} FROM longtasks_tasks WHERE wake_at <= :now
    ORDER BY wake_at LIMIT 1000 {SKIP_LOCKED}"""
_WAKE_DUE = f"""UPDATE longtasks_tasks SET {_IN_LINE}, run_at = wake_at, wake_at = NULL
    WHERE {rows_in(_WAKING)} RETURNING line"""


async def _join_lines(turn: Turn, statement: str, **parameters: object) -> None:
    turn.freed += filter(None, set(await turn.column(statement, now=turn.now, **parameters)))
    turn.topics.update((Topic.TASK, Topic.WORK))


async def queue_due(turn: Turn) -> None:
    """Queues some of the scheduled and the waiting tasks whose time has come."""
    for statement in _QUEUE_DUE, _WAKE_DUE:
        await _join_lines(turn, statement)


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
    stale_at = t.stale_at + CASE WHEN {_SOONER} THEN b.run_at - t.run_at ELSE 0 END,
    status = CASE WHEN {_SOONER} AND b.run_at <= :now THEN {QUEUED} ELSE t.status END
FROM {batch_of(Tasks, Hurry._fields)}
WHERE t.id = b.id AND (b.priority > t.priority OR {_SOONER}) RETURNING line
"""


async def hurry(turn: Turn, wishes: list[Hurry]) -> None:
    """Gives each task the earlier time and the higher priority."""
    if wishes:
        await _join_lines(turn, _HURRY, batch=wishes)


LONGEST_DEBOUNCE = 10  # periods
_MOVED_ON = f"{either('min', 'least')}(b.run_at, t.created_at + {LONGEST_DEBOUNCE} * b.period)"
_POSTPONE = f"""
UPDATE longtasks_tasks AS t SET run_at = {_MOVED_ON},
    priority = CASE WHEN b.priority > t.priority THEN b.priority ELSE t.priority END,
    status = CASE WHEN {_MOVED_ON} > :now THEN {SCHEDULED} ELSE t.status END,
    blocked = CASE WHEN {_MOVED_ON} > :now THEN {Blocked.NO} ELSE t.blocked END
FROM {batch("id text, run_at float, period float, priority int")}
WHERE t.id = b.id AND t.attempts = 0 AND t.finished_at IS NULL {_RETURNING_ID}
"""


async def postpone(turn: Turn, wishes: list[tuple[str, float, float, int]]) -> set[str]:
    """Moves debounced tasks on to a time, given their periods. Returns those not yet begun.

    It locks them too, so none begins before the transaction that asked for it has committed.
    """
    turn.topics.update((Topic.TASK, Topic.WORK))
    return set(await turn.column(_POSTPONE, batch=wishes, now=turn.now))


_BEGIN = f"""status = {RUNNING}, blocked = {Blocked.NO}, worker = :worker,
    claims = claims + 1, wake_requested = false, stale_at = NULL,
    attempts = CASE WHEN waits IS NULL THEN attempts + 1 ELSE attempts END,
    started_at = CASE WHEN waits IS NULL THEN :now ELSE started_at END"""
_IS_A_WORKER = "EXISTS (SELECT 1 FROM longtasks_workers WHERE id = :worker)"
# SQLite is quicker if it first drops the types with nothing ready. For PostgreSQL that would be a
# second walk past the dead rows at the front of each line.
_ANY_READY = f"""WHERE EXISTS (SELECT 1 FROM longtasks_tasks
    WHERE status = {QUEUED} AND name = b.name AND blocked = {Blocked.NO})"""
_TYPES = f"SELECT b.name FROM {WANTED} {either(_ANY_READY, '')}"
_OTHERS_ARE_READY = f"""EXISTS (SELECT 1 FROM {next_in_line(Blocked.NO, "1", types="types b")}
    WHERE b.name {among("others")}
        OR b.name {among_few("SELECT name FROM longtasks_task_types WHERE changes IS NOT NULL")})"""
_PLACE = "priority, party, run_at, id, stale_at"
# There is nothing to choose if all that are ready fit, or if none has an owner or a job. The other
# types are asked about first and without a lock, or a rival would skip their oldest tasks.
_FIRST_IN_LINE = f"""
WITH types AS MATERIALIZED ({_TYPES}), front AS MATERIALIZED (
    SELECT t.{ROW} AS place, {_PLACE}
    FROM {next_in_line(Blocked.NO, ":free", SKIP_LOCKED, _PLACE, "types b")}
    WHERE NOT {_OTHERS_ARE_READY}
) SELECT place FROM front WHERE {NOT_STALE} AND {_IS_A_WORKER}
    AND (SELECT count(*) < :free OR max(party) = '' FROM front)
ORDER BY {START_ORDER} LIMIT :free
"""
_CLAIM = f"""UPDATE longtasks_tasks SET {_BEGIN} WHERE {rows_in(_FIRST_IN_LINE)}
    RETURNING {claim_columns()}"""


async def claim(
    turn: Turn, worker: str, wanted: list[WantedType], free: int, others: Iterable[str] = ()
) -> list[Claim]:
    """Gives a worker the first in line, in one statement.

    It claims nothing where there is a choice to make: if parties must take turns, or if a task is
    ready whose type is among the `others` or has been changed by an admin.
    """
    claims = await turn.records(
        Claim, _CLAIM, batch=wanted, others=list(others), free=free, worker=worker, now=turn.now
    )
    if claims:
        turn.topics.add(Topic.TASK)
    claims.sort(key=attrgetter("due_since", "id"))
    return sorted(claims, key=attrgetter("priority"), reverse=True)


_CLAIM_CHOSEN = f"""
UPDATE longtasks_tasks AS t SET {_BEGIN}, limit_key = b.keys, blocked_at = NULL,
    order_at = CASE WHEN order_at IS NOT NULL THEN 0 END
FROM {batch("chosen text, keys text")}
WHERE t.id = b.chosen AND {STATUS} = {QUEUED} AND {NOT_STALE} AND {_IS_A_WORKER}
RETURNING {claim_columns()}
"""


async def claim_chosen(turn: Turn, worker: str, chosen: dict[str, str | None]) -> list[Claim]:
    """Gives a worker these tasks, in this order, each with the `limit_key` that it runs under."""
    if not chosen:
        return []
    claims = await turn.records(
        Claim, _CLAIM_CHOSEN, batch=list(chosen.items()), worker=worker, now=turn.now
    )
    turn.topics.add(Topic.TASK)
    by_id = {claim.id: claim for claim in claims}
    return [by_id[task_id] for task_id in chosen if task_id in by_id]


_IS_FIRST = f"""(t.line IS NULL OR t.order_at IS NOT NULL OR t.id = (
    SELECT id FROM longtasks_tasks WHERE line = t.line AND order_at IS NULL AND status = {QUEUED}
    ORDER BY {START_ORDER} LIMIT 1))"""
_OTHERS_WAIT = f"""EXISTS (SELECT 1 FROM (
    SELECT party FROM longtasks_tasks WHERE blocked = {Blocked.KEY} AND blocked_by = b.key
    ORDER BY priority DESC, blocked_at, id LIMIT 20) firsts WHERE firsts.party <> t.party)"""
# Not just the time, which stands still under the test kit.
_BACK = f"""{either("max", "greatest")}(:now, 1e-5 + coalesce((
    SELECT blocked_at FROM longtasks_tasks WHERE blocked = {Blocked.KEY} AND blocked_by = b.key
    AND priority = t.priority ORDER BY blocked_at DESC LIMIT 1), 0))"""
# Behind other parties it goes to the back, so that they take turns. Alone, it keeps its place.
_BLOCK = f"""
UPDATE longtasks_tasks AS t SET blocked = {Blocked.KEY},
    blocked_by = CASE WHEN {_IS_FIRST} THEN b.key ELSE t.line END,
    blocked_at = CASE WHEN {_IS_FIRST}
        THEN coalesce(t.blocked_at, CASE WHEN {_OTHERS_WAIT} THEN {_BACK} ELSE t.run_at END) END
FROM {batch("id text, key text")} WHERE t.id = b.id AND {STATUS} = {QUEUED}
"""


async def block(turn: Turn, full_keys: dict[str, str]) -> None:
    """Puts each of these tasks out of the way until its key has a place free."""
    if full_keys:
        await turn.rows(_BLOCK, batch=list(full_keys.items()), now=turn.now)


_STILL_BLOCKED = f"""SELECT {ROW} FROM longtasks_tasks
    WHERE id {among("ids")} AND blocked + 0 = {Blocked.KEY} {SKIP_LOCKED}"""
_UNBLOCK = f"UPDATE longtasks_tasks SET blocked = {Blocked.NO} WHERE {rows_in(_STILL_BLOCKED)}"


async def unblock(turn: Turn, ids: list[str]) -> None:
    if ids:
        await turn.rows(_UNBLOCK, ids=ids)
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
    interrupted: bool
    crashed: bool


_HOW = "failed bool, refused bool, interrupted bool, crashed bool"
_REQUEUE = f"""
UPDATE longtasks_tasks AS t SET
    status = CASE WHEN b.at > :now THEN {SCHEDULED} ELSE {QUEUED} END,
    blocked = CASE WHEN b.interrupted AND crashes >= {SUSPECT_AFTER}
        THEN {Blocked.CRASHED} ELSE {Blocked.NO} END,
    crashes = CASE WHEN b.interrupted THEN crashes ELSE 0 END,
    strikes = CASE WHEN b.crashed THEN strikes ELSE 0 END,
    run_at = CASE WHEN b.at > 0 THEN b.at ELSE t.run_at END,
    refused_since = CASE WHEN b.refused THEN coalesce(refused_since, run_at) END,
    failures = failures + CASE WHEN b.failed THEN 1 ELSE 0 END, waits = NULL
FROM {batch(f"id text, claim int, at float, {_HOW}")}
WHERE {UNDER_CLAIM} AND NOT cancel_requested {_RETURNING_ID}, limit_key
"""


async def _release(turn: Turn, statement: str, tasks: Sequence[object]) -> set[str]:
    if not tasks:
        return set()
    released = await turn.rows(statement, batch=tasks, now=turn.now)
    turn.freed += [key for _, limit_key in released for key in rules.freed_by(limit_key)]
    turn.topics.update((Topic.TASK, Topic.WORK))
    return {task_id for task_id, _ in released}


async def requeue(turn: Turn, tasks: list[Requeue]) -> set[str]:
    """Puts claimed tasks back for another attempt, unless they are canceled. Returns which."""
    return await _release(turn, _REQUEUE, tasks)


class Unload(NamedTuple):
    id: str
    claim: int
    wake_at: float | None
    waits: str | None


_WAIT = f"""
UPDATE longtasks_tasks AS t SET waits = b.waits, crashes = 0,
    status = CASE WHEN wake_requested THEN {QUEUED} ELSE {WAITING} END,
    run_at = CASE WHEN wake_requested THEN :now ELSE run_at END,
    wake_at = CASE WHEN NOT wake_requested THEN b.wake_at END
FROM {batch("id text, claim int, wake_at float, waits text")}
WHERE {UNDER_CLAIM} AND NOT cancel_requested {_RETURNING_ID}, limit_key
"""


async def wait(turn: Turn, tasks: list[Unload]) -> set[str]:
    """Like `requeue`, for tasks that wait. One that was woken meanwhile is queued at once."""
    return await _release(turn, _WAIT, tasks)


# In this order: the first locks the row, so the task cannot begin to wait between the two.
_REQUEST_WAKE = f"UPDATE longtasks_tasks SET wake_requested = true WHERE id {among('ids')}"
_WAKE = f"""UPDATE longtasks_tasks AS t SET status = {QUEUED}, run_at = :now, wake_at = NULL
    WHERE id {among("ids")} AND {STATUS} = {WAITING}"""


async def wake(turn: Turn, ids: list[str]) -> None:
    """Something that these tasks wait for has come. Any that is still running will not wait."""
    if ids:
        await turn.rows(_REQUEST_WAKE, ids=ids)
        await turn.rows(_WAKE, ids=ids, now=turn.now)
        turn.topics.update((Topic.TASK, Topic.WORK))


# A task's id, claim number and status, which it must still have; then its final status, result and
# error. It is a plain tuple, since every task makes one.
Finish = tuple[str, int, str, str, str | None, str | None]


class Sequel(NamedTuple):
    """What a finished task has that others must be told of or freed from. Most tasks have none."""

    id: str
    children: int
    linked: bool
    needs_others: bool
    job: str | None
    limit_key: str | None
    line: str | None
    unique_key: str | None
    webhook: str | None
    follow_ups: str | None


# In one column, because reading ten for every task would take a tenth of the statement's time.
_RETURNING_SEQUELS = f"""{_RETURNING_ID}, CASE
    WHEN children > 0 OR linked OR needs_others
        OR length(coalesce(job, limit_key, line, unique_key, webhook, follow_ups)) >= 0
    THEN {either("json_array", "json_build_array")}({", ".join(Sequel._fields[1:])}) END"""


# What goes wrong after a cancel was asked for is the cancel's doing.
_CANCEL_WINS = f"t.cancel_requested AND b.status = {FAILED}"
_FINAL = f"CASE WHEN {_CANCEL_WINS} THEN {CANCELED} ELSE b.status END"
_FINISH = f"""
UPDATE longtasks_tasks AS t SET
    status = CASE WHEN children = 0 THEN {_FINAL} ELSE {RUNNING} END,
    pending_status = CASE WHEN children > 0 THEN {_FINAL} END,
    finished_at = CASE WHEN children = 0 THEN CAST(:now AS float) END,
    expires_at = CASE WHEN children = 0 THEN :now + retention END,
    cancel_requested = cancel_requested OR (b.was <> {RUNNING} AND b.status = {CANCELED}),
    blocked = {Blocked.NO}, waits = NULL, wake_at = NULL, stale_at = NULL, result = b.result,
    error = CASE WHEN {_CANCEL_WINS} THEN :canceled ELSE b.error END
FROM {batch("id text, claim int, was text, status text, result text, error text")}
WHERE t.id = b.id AND t.claims = b.claim AND {STATUS} = b.was AND t.pending_status IS NULL
{_RETURNING_SEQUELS}
"""


async def finish(turn: Turn, tasks: list[Finish]) -> tuple[list[str], list[Sequel]]:
    """Returns the ids for which it took effect, and their sequels.

    A task with children only notes its status as pending, and runs on until `close`.
    """
    rows = await turn.rows(_FINISH, batch=tasks, now=turn.now, canceled=CANCELED_ERROR)
    return [row[0] for row in rows], _leave(turn, rows)


def _leave(turn: Turn, rows: Sequence[tuple[str, str | None]]) -> list[Sequel]:
    sequels = [Sequel(id, *from_json(rest)) for id, rest in rows if rest]
    for task in (task for task in sequels if task.limit_key):
        turn.freed += {*rules.freed_by(task.limit_key), task.line or ""} - {""}
    turn.topics.add(Topic.TASK)
    return sequels


_CLOSE = f"""
UPDATE longtasks_tasks AS t SET status = :status, pending_status = NULL, finished_at = :now,
    error = coalesce(:error, error)
WHERE id = :id {_RETURNING_SEQUELS}
"""


async def close(turn: Turn, parent: str, status: str, error: str | None) -> list[Sequel]:
    """Finishes a parent whose code and children have all ended."""
    return _leave(
        turn, await turn.rows(_CLOSE, id=parent, status=status, error=error, now=turn.now)
    )


_REQUEST_CANCEL = f"UPDATE longtasks_tasks SET cancel_requested = true WHERE id {among('ids')}"


async def request_cancel(turn: Turn, claims: list[tuple[str, int]]) -> None:
    """Asks the workers of running tasks to stop them."""
    if claims:
        await turn.rows(_REQUEST_CANCEL, ids=[task_id for task_id, _ in claims])
        turn.canceled.update(claims)
        turn.topics.update((Topic.TASK, Topic.WORK))


_RETRY = f"""
UPDATE longtasks_tasks SET {_IN_LINE}, failures = 0, crashes = 0, cancel_requested = false,
    error = NULL, result = NULL, run_at = :now, refused_since = NULL, finished_at = NULL,
    expires_at = NULL, order_at = CASE WHEN order_at IS NOT NULL THEN CAST(:back AS float) END
WHERE id {among("ids")} RETURNING line
"""
_LINES = f"SELECT line FROM longtasks_tasks WHERE id {among('ids')}"


async def retry(turn: Turn, ids: list[str]) -> None:
    """Queues failed and canceled tasks again, with all their retries, at the back of any order."""
    back = await _back_of_orders(turn, await turn.column(_LINES, ids=ids))
    await _join_lines(turn, _RETRY, ids=ids, back=back)
