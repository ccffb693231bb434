"""Signals: values that are sent to a task, and kept in order until one of its waits takes them."""

from typing import NamedTuple

from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col, delete, func, select, update

from ..errors import Conflict, TooLarge, no_such_task, show
from ..model.states import FINISHED
from ..model.steps import MOST_SIGNALS
from ..plumbing import jsontext
from . import steps, transitions
from .conditions import EXISTING
from .engine.sql import FOR_UPDATE, SKIP_LOCKED, columns, equal, param, params
from .engine.turn import Topic, Turn
from .tables import Signals, Steps, Tasks


class NewSignal(NamedTuple):
    id: str  # made before writing, so that a replayed turn does not send it twice
    task_id: str
    name: str
    value: str
    key: str | None
    step: int | None  # the question that a client answers; nothing else may take its answer
    after: int = 0  # a number that it must follow, though its transaction may not see that signal


class Unread(NamedTuple):
    key: str
    sent_at: float
    value: str


_OF_TASK = col(Signals.task_id) == param("task_id")
_IS_UNREAD = col(Signals.value).is_not(None)
_STATUS = select(Tasks.status).where(*equal(Tasks, "id"))
_LOCK = _STATUS.suffix_with(FOR_UPDATE)
_SENT = select(Signals.number).where(_OF_TASK, *equal(Signals, "key"))
_ROOM = select(
    func.count(col(Signals.value)), func.sum(Signals.size), func.max(Signals.number)
).where(_OF_TASK)
_STEP_SIZES = select(func.sum(func.length(Steps.value))).where(*equal(Steps, "task_id"))
_INSERT = insert(Signals).values(params(Signals)).on_conflict_do_nothing()
_NEXT = (
    select(*columns(Signals, Unread))
    .where(_OF_TASK, _IS_UNREAD, *equal(Signals, "name"))
    .where(func.coalesce(Signals.step, param("step")) == param("step"))
    .order_by(col(Signals.number), col(Signals.sent_at))
    .limit(1)
)


async def was_sent(turn: Turn, task_id: str, key: str) -> bool:
    return bool(await turn.rows(_SENT, task_id=task_id, key=key))


async def last_number(turn: Turn, task_id: str) -> int:
    ((_, _, last),) = await turn.rows(_ROOM, task_id=task_id)
    return int(last or 0)


async def send(turn: Turn, signal: NewSignal, most_bytes: int) -> None:
    # A lock in the host's transaction would hold up the task's own writes until that commits, and
    # two transactions could deadlock. On SQLite, the session has taken the only lock already.
    later = turn.borrowed and turn.postgres
    task_id, key = signal.task_id, signal.key or signal.id
    status = await turn.value(_STATUS if later else _LOCK, id=task_id)
    if status is None:
        raise no_such_task(task_id)
    if await was_sent(turn, task_id, key):
        return
    if status in FINISHED:
        raise Conflict(f"Task {task_id} is {status}, so it takes no signal. Retry it first.")
    waiting = [step for step in await steps.named(turn, task_id, signal.name) if step.is_open]
    if signal.step is not None and (
        signal.step not in [step.number for step in waiting]
        or await turn.rows(_NEXT, task_id=task_id, name=signal.name, step=signal.step)
    ):
        raise already_answered(signal.name)
    ((count, used, last),) = await turn.rows(_ROOM, task_id=task_id)
    if count >= MOST_SIGNALS:
        raise TooLarge(
            f"Task {task_id} has {MOST_SIGNALS:,} unread signals. Wait until it reads some."
        )
    used = (used or 0) + (await turn.value(_STEP_SIZES, task_id=task_id) or 0)
    size = jsontext.size(signal.value)
    jsontext.check_size(
        "The size of a task's steps and signals", used + size, most_bytes, "max_result_size"
    )
    number = max(last or 0, signal.after) + 1
    fields = signal._asdict() | {"key": key, "number": number, "size": size}
    del fields["after"]
    await turn.rows(_INSERT, **fields, sent_at=turn.now, must_wake=later)
    if later:
        turn.topics.add(Topic.WORK)
    elif waiting:
        await transitions.wake(turn, [task_id])


_WAKING = (
    select(Signals.task_id, Signals.key, Signals.name)
    .where(col(Signals.must_wake))
    .order_by(col(Signals.sent_at))
    .limit(100)
    .suffix_with(SKIP_LOCKED)
)
_LOCK_FREE = f"{EXISTING} {SKIP_LOCKED}"
_THIS = _OF_TASK & (col(Signals.key) == param("key"))
_WOKEN = update(Signals).where(_THIS).values(must_wake=False)
_DROP = delete(Signals).where(_THIS)


async def wake_tasks(turn: Turn) -> None:
    """Wakes some of the tasks that hosts' transactions have signalled. It waits for no lock."""
    if not (signals := await turn.rows(_WAKING)):
        return
    ids = list({task_id for task_id, _, _ in signals})
    existing = await turn.column(EXISTING, ids=ids)
    # Locked before their steps are read, or a wait that is being opened could be missed.
    locked, waiting = await turn.column(_LOCK_FREE, ids=ids), set()
    for task_id, key, name in signals:
        if task_id in locked:
            await turn.rows(_WOKEN, task_id=task_id, key=key)
            if any(step.is_open for step in await steps.named(turn, task_id, name)):
                waiting.add(task_id)
        elif task_id not in existing:  # it was deleted while the transaction was open
            await turn.rows(_DROP, task_id=task_id, key=key)
    await transitions.wake(turn, list(waiting))


def already_answered(name: str) -> Conflict:
    return Conflict(
        f"The question {show(name)} has been answered. Read the task to see what is next."
    )


async def wait_for(turn: Turn, opened: steps.Save) -> Unread | bool:
    """Opens a wait. Gives its next signal if there is one, and else whether the claim stands."""
    if not (await steps.save(turn, [opened]))[0]:
        return False
    step = opened.step
    found = await turn.record(
        Unread, _NEXT, task_id=opened.task_id, name=step.name, step=step.number
    )
    return found or True


_STILL_THERE = select(Signals.key).where(_THIS, _IS_UNREAD)
# The row of a signal that was taken stays, so that its key cannot send it again.
_TAKE = update(Signals).where(_THIS).values(value=None, size=0)


async def take(turn: Turn, step: steps.Save, key: str) -> bool:
    """Stores what a wait has made of a signal: its result, or its refusal if it is still open.

    False if another wait took the signal first, or the claim is stale.
    """
    if not await turn.rows(_STILL_THERE, task_id=step.task_id, key=key):
        # It was this very call, if its turn is being replayed.
        stored = await steps.named(turn, step.task_id, step.step.name)
        return any(row.number == step.step.number and row.is_done for row in stored)
    if saved := (await steps.save(turn, [step]))[0]:
        await turn.rows(_DROP if step.step.is_open else _TAKE, task_id=step.task_id, key=key)
    return saved
