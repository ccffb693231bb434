"""What clients and admins do to tasks that exist."""

from ..errors import Conflict, no_such_task
from ..values import TaskRow
from . import keys, links, prune, reads, runs
from .finish import CANCELED, Verdict, close_parents, finish
from .sql import FOR_UPDATE, READY, Turn, among

_CANCEL = f"""
UPDATE longtasks_tasks SET cancel_requested = true WHERE id {among("ids")} AND finished_at IS NULL
RETURNING id, attempts, status, children, is_unique
"""


async def cancel(turn: Turn, ids: list[str]) -> int:
    """Cancels tasks and their descendants. A running one ends once its worker has stopped it."""
    level = await turn.rows(_CANCEL, ids=ids)
    count, verdicts, relieved = len(level), [], []
    while level:
        verdicts += [
            Verdict(task_id, attempt, status, "canceled", None, CANCELED)
            for task_id, attempt, status, _, _ in level
            if status != "running"
        ]
        turn.canceled.update((row[0], row[1]) for row in level if row[2] == "running")
        # A start that joined a twin which is about to stop would be lost.
        await keys.drop_unique(turn, [row[0] for row in level if row[4]])
        turn.news.update(("task", "work"))
        if not (parents := [row[0] for row in level if row[3]]):
            break
        unwanted, parents = await links.let_go(turn, parents)
        relieved += parents
        level = await turn.rows(_CANCEL, ids=unwanted)
    await finish(turn, verdicts)
    await close_parents(turn, relieved)
    return count


async def cancel_one(turn: Turn, task_id: str) -> TaskRow:
    await cancel(turn, [task_id])
    for row in await reads.just_written(turn, [task_id]):
        return row
    raise no_such_task(task_id)


_RETRY = f"""
UPDATE longtasks_tasks SET status = 'queued', hold = {READY}, failures = 0, crashes = 0,
    cancel_requested = false, is_unique = false, error = NULL, result = NULL,
    run_at = :now, refused_since = NULL, finished_at = NULL, expires_at = NULL
WHERE id {among("ids")} AND status || '' IN ('failed', 'canceled') RETURNING id, children, job
"""


async def retry(turn: Turn, ids: list[str]) -> int:
    """Queues failed and canceled tasks again, with those of their descendants that are, too."""
    level = await turn.rows(_RETRY, ids=ids, now=turn.now)
    count, retried = len(level), []
    while level:
        retried += [row[0] for row in level]
        await runs.reopen(turn, [row[0] for row in level if row[2]])
        turn.news.update(("task", "work"))
        children = await links.unsuccessful_children(turn, [row[0] for row in level if row[1]])
        level = await turn.rows(_RETRY, ids=children, now=turn.now)
        await links.recount(turn, children)
    await links.recount(turn, retried)
    await links.update_expiry(turn, retried)
    return count


async def delete(turn: Turn, task_id: str) -> None:
    sql = f"SELECT finished_at, status FROM longtasks_tasks WHERE id = :id {FOR_UPDATE}"
    for finished_at, status in await turn.rows(sql, id=task_id):
        if finished_at is None:
            raise Conflict(f"Task {task_id} is unfinished. Cancel it first.")
        for parent, parent_finished_at in await links.unsuccessful_parents(turn, task_id):
            if parent_finished_at is None:
                raise Conflict(
                    f"The parent of task {task_id} still needs it. Wait, or cancel that."
                )
            if status == "succeeded":
                raise Conflict(
                    f"A retry of the parent {parent} would do the work of task {task_id} again. "
                    "Delete the parent first."
                )
        needed = await links.needed_by(turn, [task_id])
        await prune.delete(turn, [task_id])
        await links.update_expiry(turn, needed)


async def set_then(turn: Turn, task_id: str, url: str) -> None:
    sql = "UPDATE longtasks_tasks SET then_url = :url WHERE id = :id"
    await turn.rows(sql, id=task_id, url=url)
