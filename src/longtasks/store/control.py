"""What clients and admins do to tasks that exist."""

from typing import NamedTuple

from sqlmodel import col, select, update

from ..errors import Conflict, no_such_task
from ..model.endings import CANCELED_ERROR, STALE_ERROR
from ..model.records import TaskRow
from ..model.states import RETRYABLE, UNFINISHED, Status
from . import finishing, keys, links, prune, reads, runs, steps, transitions
from .engine.sql import FOR_UPDATE, SKIP_LOCKED, columns, is_in, param
from .engine.turn import Topic, Turn
from .tables import Tasks


class _Locked(NamedTuple):
    id: str
    status: str
    claims: int
    children: int
    job: str | None
    unique_key: str | None


_LOCK = select(*columns(Tasks, _Locked)).where(is_in(Tasks.id, "ids")).suffix_with(FOR_UPDATE)


async def _lock(turn: Turn, ids: list[str], statuses: tuple[Status, ...]) -> list[_Locked]:
    tasks = await turn.records(_Locked, _LOCK, ids=ids) if ids else []
    return [task for task in tasks if task.status in statuses]


async def cancel(turn: Turn, ids: list[str], error: str = CANCELED_ERROR) -> int:
    """Cancels tasks and their descendants. A running one ends once its worker has stopped it."""
    level = await _lock(turn, ids, UNFINISHED)
    count, relieved = len(level), []
    while level:
        running = [task for task in level if task.status == Status.RUNNING]
        await transitions.request_cancel(turn, [(task.id, task.claims) for task in running])
        # The key goes now, so that a new start makes a task instead of joining this canceled one.
        await keys.drop_unique(turn, [task.id for task in level if task.unique_key])
        await finishing.finish(
            turn,
            [
                (task.id, task.claims, task.status, Status.CANCELED, None, error)
                for task in level
                if task.status != Status.RUNNING
            ],
        )
        turn.topics.add(Topic.WORK)
        unwanted, parents = await links.let_go(turn, [task.id for task in level if task.children])
        relieved += parents
        level = await _lock(turn, unwanted, UNFINISHED)
    await finishing.close_parents(turn, relieved)
    return count


_STALE = (
    select(Tasks.id)
    .where(col(Tasks.stale_at) <= param("now"))
    .order_by(col(Tasks.stale_at))
    .limit(500)
    .suffix_with(SKIP_LOCKED)
)


async def cancel_stale(turn: Turn) -> int:
    """Cancels some of the tasks that have not begun within their `start_within`."""
    return await cancel(turn, await turn.column(_STALE, now=turn.now), STALE_ERROR)


async def abandon(turn: Turn, parent: str, children: list[str]) -> None:
    """Cancels the children of steps that the parent has given up, unless others want them."""
    if unwanted := await links.wanted_only_by(turn, parent, children):
        await cancel(turn, unwanted)


async def cancel_one(turn: Turn, task_id: str) -> TaskRow:
    await cancel(turn, [task_id])
    for row in await reads.just_written(turn, [task_id]):
        return row
    raise no_such_task(task_id)


async def retry_from(turn: Turn, task_id: str, first_step: int) -> int:
    """The step with this number and those after it run again, and start new children."""
    if not await _retry(turn, [task_id], []):
        return 0
    children = await steps.forget_from(turn, task_id, first_step)
    await links.disown(turn, task_id, children)
    await keys.drop_all(turn, children)
    await _retry_below(turn, [task_id], [task_id])
    return 1


async def retry_child(turn: Turn, parent: str, child: str) -> str:
    """For a step that runs again. Returns the child, or the twin that takes its place."""
    retried = await _retry(turn, [child], [parent])
    await _retry_below(turn, [task.id for task in retried], [child])
    twins = await keys.twins_of(turn, child)
    return child if retried or not twins else twins[0]


async def retry(turn: Turn, ids: list[str]) -> int:
    """Queues failed and canceled tasks again, with those of their descendants that are, too."""
    retried = await _retry(turn, ids, [])
    await _retry_below(turn, [task.id for task in retried if task.children], ids)
    return len(retried)


async def _retry_below(turn: Turn, parents: list[str], touched: list[str]) -> None:
    while parents:
        given_up = await steps.children_given_up(turn, parents)
        children = list(set(await links.unsuccessful_children(turn, parents)) - given_up)
        parents = [task.id for task in await _retry(turn, children, parents) if task.children]
        touched = touched + children
    await links.recount(turn, touched)
    await links.update_expiry(turn, touched)


async def _retry(turn: Turn, ids: list[str], parents: list[str]) -> list[_Locked]:
    """Skips a task whose `unique` key an unfinished twin holds, and links `parents` to that."""
    tasks = await _lock(turn, ids, RETRYABLE)
    twins = await keys.take_unique(turn, {t.id: t.unique_key for t in tasks if t.unique_key})
    if tasks := [task for task in tasks if task.id not in twins]:
        await transitions.retry(turn, [task.id for task in tasks])
        await runs.reopen(turn, [task.id for task in tasks if task.job])
    await links.replace_children(turn, parents, twins)
    return tasks


async def delete(turn: Turn, task_id: str) -> None:
    for task in await _lock(turn, [task_id], tuple(Status)):
        if task.status in UNFINISHED:
            raise Conflict(f"Task {task_id} is unfinished. Cancel it first.")
        for parent, status in await links.unsuccessful_parents(turn, task_id):
            if status in UNFINISHED:
                raise Conflict(
                    f"The parent of task {task_id} still needs it. Wait, or cancel that."
                )
            if task.status == Status.SUCCEEDED:
                raise Conflict(
                    f"A retry of the parent {parent} would do the work of task {task_id} again. "
                    "Delete the parent first."
                )
        needed = await links.needed_by(turn, [task_id])
        await prune.delete_tasks(turn, [task_id])
        await links.update_expiry(turn, needed)


_SET_THEN = update(Tasks).where(col(Tasks.id) == param("id")).values(then_url=param("url"))


async def set_then(turn: Turn, task_id: str, url: str) -> None:
    await turn.rows(_SET_THEN, id=task_id, url=url)
