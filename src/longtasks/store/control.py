"""What clients and admins do to tasks that exist."""

from collections import Counter

from ..errors import Conflict, no_such_task
from ..values import TaskRow
from . import prune, reads, runs
from .finish import CANCELED, COUNT_CHILDREN, Verdict, finish
from .sql import FOR_UPDATE, READY, Turn, among


def _by_id_then_parent(statement: str) -> tuple[str, str]:
    by_id, by_parent = (
        statement.replace("{which}", f"{c} {among('ids')}") for c in ("id", "parent")
    )
    return by_id, by_parent


_CANCEL, _CANCEL_CHILDREN = _by_id_then_parent("""
UPDATE longtasks_tasks SET cancel_requested = true WHERE {which} AND finished_at IS NULL
RETURNING id, attempts, status, children
""")


async def cancel(turn: Turn, ids: list[str]) -> int:
    """Cancels tasks and their descendants. A running one ends once its worker has stopped it."""
    level = await turn.rows(_CANCEL, ids=ids)
    count, verdicts = len(level), []
    while level:
        verdicts += [
            Verdict(task_id, attempt, status, "canceled", None, CANCELED)
            for task_id, attempt, status, _ in level
            if status != "running"
        ]
        parents = [row[0] for row in level if row[3]]
        level = await turn.rows(_CANCEL_CHILDREN, ids=parents) if parents else []
        turn.news.update(("task", "work"))
    await finish(turn, verdicts)
    return count


async def cancel_one(turn: Turn, task_id: str) -> TaskRow:
    await cancel(turn, [task_id])
    for row in await reads.just_written(turn, [task_id]):
        return row
    raise no_such_task(task_id)


_FAILED, _FAILED_CHILDREN = _by_id_then_parent(f"""
SELECT id, status, parent, children, job FROM longtasks_tasks
WHERE {{which}} AND status || '' IN ('failed', 'canceled') {FOR_UPDATE}
""")
_RETRY = f"""
UPDATE longtasks_tasks SET status = 'queued', hold = {READY}, failures = 0, crashes = 0,
    cancel_requested = false, seen = false, is_unique = false, error = NULL, result = NULL,
    run_at = :now, refused_since = NULL, finished_at = NULL, expires_at = NULL
WHERE id {among("ids")}
"""
_KEEP_CHILDREN = f"UPDATE longtasks_tasks SET expires_at = NULL WHERE parent {among('ids')}"


async def retry(turn: Turn, ids: list[str]) -> int:
    """Queues failed and canceled tasks again, with those of their descendants that are, too."""
    level = await turn.rows(_FAILED, ids=ids)
    count = len(level)
    while level:
        await turn.rows(_RETRY, ids=[row[0] for row in level], now=turn.now)
        undone = Counter((row[2], row[1]) for row in level if row[2])
        for parent in sorted({parent for parent, _ in undone}):
            failed, canceled = -undone[parent, "failed"], -undone[parent, "canceled"]
            await turn.rows(
                COUNT_CHILDREN, id=parent, succeeded=0, failed=failed, canceled=canceled
            )
        await runs.reopen(turn, [row[0] for row in level if row[4]])
        turn.news.update(("task", "work"))
        if not (parents := [row[0] for row in level if row[3]]):
            break
        await turn.rows(_KEEP_CHILDREN, ids=parents)
        level = await turn.rows(_FAILED_CHILDREN, ids=parents)
    return count


async def delete(turn: Turn, task_id: str) -> None:
    sql = f"SELECT finished_at, expires_at FROM longtasks_tasks WHERE id = :id {FOR_UPDATE}"
    for finished_at, expires_at in await turn.rows(sql, id=task_id):
        if finished_at is None:
            raise Conflict(f"Task {task_id} is unfinished. Cancel it first.")
        if expires_at is None:
            raise Conflict(f"The parent of task {task_id} still needs it. Wait, or cancel that.")
        await prune.delete(turn, [task_id])


async def mark_seen(turn: Turn, ids: list[str]) -> list[None]:
    await turn.rows(f"UPDATE longtasks_tasks SET seen = true WHERE id {among('ids')}", ids=ids)
    return [None] * len(ids)


async def set_then(turn: Turn, task_id: str, url: str) -> None:
    sql = "UPDATE longtasks_tasks SET then_url = :url WHERE id = :id"
    await turn.rows(sql, id=task_id, url=url)
