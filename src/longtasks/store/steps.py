"""A task's steps, and waking it when the tasks that it awaits have ended.

No wake-up is lost: a wait is opened, and what it waits for arrives, under a lock on one row. For a
signal that is the waiting task's row, and for other tasks it is theirs.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from sqlmodel import case, col, delete, exists, select, update

from ..model.steps import StepKind, StepRow, StepStatus
from . import links, transitions
from .conditions import UNDER_CLAIM
from .engine.runner import one_statement
from .engine.sql import FOR_UPDATE, among, batch, batch_of, columns, either, equal, is_in, param
from .engine.turn import Turn
from .tables import Awaited, Signals, Steps, Tasks

_FIELDS = ", ".join(StepRow._fields)
_SAVE = f"""
INSERT INTO longtasks_steps (task_id, {_FIELDS})
SELECT b.id, {", ".join(f"b.{name}" for name in StepRow._fields)}
FROM {batch_of(Steps, StepRow._fields, "id text, claim int")} CROSS JOIN longtasks_tasks t
WHERE {UNDER_CLAIM} {either("", "FOR SHARE OF t")}
ON CONFLICT (task_id, name, occurrence) DO UPDATE
SET {", ".join(f"{name} = excluded.{name}" for name in StepRow._fields[2:])}
RETURNING task_id
"""
_RESTORE_RETRIES = f"""UPDATE longtasks_tasks AS t SET failures = 0
    FROM {batch("id text, claim int")} WHERE {UNDER_CLAIM}"""


class Save(NamedTuple):
    task_id: str
    claim: int
    step: StepRow
    restores_retries: bool = False


@one_statement(lambda saves: not any(save.restores_retries for save in saves))
async def save(turn: Turn, saves: list[Save]) -> list[bool]:
    """False where the claim is no longer the task's."""
    # A batch may hold two claims of one task. The answer goes by id, so keep only the newer.
    latest = {s.task_id: s.claim for s in sorted(saves, key=lambda s: s.claim)}
    rows = [(s.task_id, s.claim, *s.step) for s in saves if s.claim == latest[s.task_id]]
    saved = set(await turn.column(_SAVE, batch=rows))
    if restored := {(s.task_id, s.claim) for s in saves if s.restores_retries}:
        await turn.rows(_RESTORE_RETRIES, batch=list(restored))
    return [s.task_id in saved and s.claim == latest[s.task_id] for s in saves]


_OF_TASK = col(Steps.task_id) == param("task_id")
_ALL = select(*columns(Steps, StepRow)).where(_OF_TASK).order_by(col(Steps.number))
_NAMED = _ALL.where(*equal(Steps, "name")).order_by(None).order_by(col(Steps.occurrence))
_STILL_AWAITING = select(Awaited.step).where(*equal(Awaited, "task_id")).distinct()


async def of_task(turn: Turn, task_id: str) -> list[StepRow]:
    return await turn.records(StepRow, _ALL, task_id=task_id)


async def named(turn: Turn, task_id: str, name: str) -> list[StepRow]:
    return await turn.records(StepRow, _NAMED, task_id=task_id, name=name)


class Stored(NamedTuple):
    steps: list[StepRow]
    awaiting: set[int]  # the numbers of those whose tasks have not all ended


async def for_replay(turn: Turn, ids: list[str]) -> list[Stored]:
    found = {
        id: Stored(await of_task(turn, id), set(await turn.column(_STILL_AWAITING, task_id=id)))
        for id in set(ids)
    }
    return [found[id] for id in ids]


_AWAIT = f"""
INSERT INTO longtasks_awaited (task_id, step, needs)
SELECT :task_id, :step, id FROM longtasks_tasks WHERE id {among("ids")} AND finished_at IS NULL
ON CONFLICT DO NOTHING
"""
_AWAITS_ANY = select(exists().where(*equal(Awaited, "task_id", "step")))


async def await_tasks(turn: Turn, opened: Save, ids: list[str]) -> bool | None:
    """Opens a wait for tasks. True if they have all ended, and None if the claim is stale."""
    needed = await links.lock_for(turn, opened.task_id, ids)
    if not (await save(turn, [opened]))[0]:
        return None
    await links.add_needs(turn, opened.task_id, needed)
    await turn.rows(_AWAIT, task_id=opened.task_id, step=opened.step.number, ids=needed)
    return not await turn.value(_AWAITS_ANY, task_id=opened.task_id, step=opened.step.number)


_ENDED = (
    delete(Awaited)
    .where(is_in(Awaited.needs, "ids"))
    .returning(col(Awaited.task_id), col(Awaited.step))
)
_LOCK = select(Tasks.id).where(is_in(Tasks.id, "ids")).order_by(Tasks.id).suffix_with(FOR_UPDATE)


async def tasks_ended(turn: Turn, ids: list[str]) -> None:
    """Wakes each task once, when the last of the tasks in one of its waits has ended."""
    if not (waits := ids and {(id, step) for id, step in await turn.rows(_ENDED, ids=ids)}):
        return
    if turn.postgres:  # or two that end together would each find the other still awaited
        await turn.rows(_LOCK, ids=[id for id, _ in waits])
    over = {id for id, step in waits if not await turn.value(_AWAITS_ANY, task_id=id, step=step)}
    await transitions.wake(turn, list(over))


_GIVE_UP = (
    update(Steps)
    .where(_OF_TASK, *equal(Steps, "name", "occurrence"), col(Steps.status) == StepStatus.WAITING)
    .where(exists().where(col(Tasks.id) == Steps.task_id, *equal(Tasks, "claims")))
    .values(status=StepStatus.CANCELED, finished_at=param("time"), again=param("reopens"))
)


async def give_up(turn: Turn, task_id: str, claim: int, step: StepRow) -> None:
    """Closes a wait, unless it has just ended."""
    key = {"name": step.name, "occurrence": step.occurrence}
    await turn.rows(
        _GIVE_UP, task_id=task_id, claims=claim, **key, time=step.finished_at, reopens=step.again
    )


# A function that succeeded although it was canceled keeps its result, which now counts.
_AGAIN = update(Steps).values(
    again=col(Steps.status) != StepStatus.SUCCEEDED,
    until=case((col(Steps.kind) != StepKind.FUNCTION, col(Steps.until))),
)
_RUN_AGAIN = _AGAIN.where(_OF_TASK, *equal(Steps, "number"))


async def run_again(turn: Turn, task_id: str, numbers: Sequence[int]) -> None:
    for number in numbers:
        await turn.rows(_RUN_AGAIN, task_id=task_id, number=number)


_SETTLED_CHILDREN = select(Steps.child).where(
    is_in(Steps.task_id, "ids"), col(Steps.status) == StepStatus.FAILED, ~col(Steps.again)
)


async def children_given_up(turn: Turn, parents: list[str]) -> set[str]:
    """Children whose failure a step has stored for good: their parent caught it, and went on."""
    return set(await turn.column(_SETTLED_CHILDREN, ids=parents))


_ABANDONED_CHILDREN = select(Steps.child).where(
    _OF_TASK, is_in(Steps.status, "statuses"), col(Steps.child).is_not(None)
)


async def abandoned_children(turn: Turn, task_id: str, *, succeeded: bool) -> list[str]:
    """Of a task whose code has ended: those of canceled steps, and of open ones if it failed."""
    statuses = [StepStatus.CANCELED.value] + [StepStatus.WAITING.value] * (not succeeded)
    return await turn.column(_ABANDONED_CHILDREN, task_id=task_id, statuses=statuses)


_FORGET = (
    delete(Steps)
    .where(_OF_TASK, col(Steps.number) >= param("first"))
    .returning(col(Steps.child), col(Steps.finished_at))
)
_FORGET_AWAITED = delete(Awaited).where(
    *equal(Awaited, "task_id"), col(Awaited.step) >= param("first")
)
_FORGET_ANSWERS = delete(Signals).where(
    *equal(Signals, "task_id"), col(Signals.step) >= param("first")
)


async def forget_from(turn: Turn, task_id: str, first: int) -> list[str]:
    """Deletes a step and those after it. Returns the children that they had started."""
    for statement in _FORGET_AWAITED, _FORGET_ANSWERS:
        await turn.rows(statement, task_id=task_id, first=first)
    forgotten = await turn.rows(_FORGET, task_id=task_id, first=first)
    # What the code canceled because of those steps gets its chance again.
    since = min((time for _, time in forgotten if time), default=math.inf)
    canceled = [row for row in await of_task(turn, task_id) if row.was_canceled]
    await run_again(turn, task_id, [r.number for r in canceled if (r.finished_at or 0) >= since])
    return [child for child, _ in forgotten if child]
