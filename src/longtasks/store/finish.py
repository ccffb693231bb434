"""The one place where a task finishes, with all that follows from it in the same transaction."""

import json
from typing import NamedTuple

from ..jsontext import dump
from ..values import WEBHOOK, NewTask, new_id
from ..views import error_text, render
from . import enqueue, keys, links, reads, runs
from .sql import READY, Turn, among, batch, either

CANCELED = error_text("canceled", "The task was canceled.")


class Verdict(NamedTuple):
    """It takes effect only if the task is still at this attempt and in the status `was`."""

    id: str
    attempt: int
    was: str
    status: str
    result: str | None
    error: str | None


class _Ended(NamedTuple):
    id: str
    status: str
    children: int
    linked: bool
    job: str | None
    lane: str | None
    is_unique: bool
    webhook: str | None


_ENDED = ", ".join(either(name, f"t.{name}") for name in _Ended._fields)
# What goes wrong after a cancel was asked for is the cancel's doing.
_OVERRULED = "t.cancel_requested AND b.status = 'failed'"
_STATUS = f"CASE WHEN {_OVERRULED} THEN 'canceled' ELSE b.status END"
# A parent only notes its verdict here. `_CLOSE` finishes it once its children have ended.
_FINISH = f"""
UPDATE longtasks_tasks AS t SET
    status = CASE WHEN children = 0 THEN {_STATUS} ELSE 'running' END,
    verdict = CASE WHEN children > 0 THEN {_STATUS} END,
    finished_at = CASE WHEN children = 0 THEN CAST(:now AS float) END,
    expires_at = CASE WHEN children = 0 THEN :now + retention END,
    hold = {READY}, result = b.result,
    error = CASE WHEN {_OVERRULED} THEN :canceled ELSE b.error END
FROM {batch("id text, attempt int, was text, status text, result text, error text")}
WHERE t.id = b.id AND t.attempts = b.attempt AND t.status || '' = b.was AND t.verdict IS NULL
RETURNING {_ENDED}
"""


async def finish(turn: Turn, verdicts: list[Verdict]) -> dict[str, int]:
    """Returns the tasks whose verdicts took effect, each with its number of children."""
    if not verdicts:
        return {}
    rows = await turn.rows(_FINISH, batch=verdicts, now=turn.now, canceled=CANCELED)
    ended = list(map(_Ended._make, rows))
    turn.news.add("task")
    turn.freed += [task.lane for task in ended if task.lane is not None]
    pointing = {v.id: v.result for v in verdicts if v.result and "/files/" in v.result}
    for task in ended if pointing else ():
        if task.id in pointing:
            await links.add_files(turn, task.id, pointing[task.id])
    parents = await _follow_up(turn, [task for task in ended if not task.children])
    await close_parents(turn, parents + [task.id for task in ended if task.children])
    return {task.id: task.children for task in ended}


async def close_parents(turn: Turn, parents: list[str]) -> None:
    """Finishes those whose code and children have all ended, and then their parents in turn."""
    while parents:
        parents = await _follow_up(turn, await _close(turn, parents))


async def _follow_up(turn: Turn, done: list[_Ended]) -> list[str]:
    """Returns the parents that these tasks may have been holding up."""
    turn.finished += [task.id for task in done]
    await keys.drop_unique(turn, [task.id for task in done if task.is_unique])
    await links.update_expiry(turn, [task.id for task in done if task.linked or task.children])
    if webhooks := {task.id: task.webhook for task in done if task.webhook}:
        await _send_webhooks(turn, webhooks)
    if of_jobs := [task.id for task in done if task.job]:
        await runs.close(turn, await reads.just_written(turn, of_jobs))
    linked = [task.id for task in done if task.linked]
    return await links.recount(turn, linked) if linked else []


async def _send_webhooks(turn: Turn, webhooks: dict[str, str]) -> None:
    deliveries = []
    for row in await reads.just_written(turn, list(webhooks)):
        target = json.loads(webhooks[row.id])
        args = dump({"url": target["url"], "body": render(row, target["base"]).decode()})
        title = f"Webhook for {row.name} {row.id}"
        deliveries.append(
            NewTask(new_id(turn.now), WEBHOOK, args, "webhooks", target["retention"], title=title)
        )
    await enqueue.insert(turn, deliveries)


_COMPLETE = f"""
SELECT id, verdict, cancel_requested AND children_canceled > 0,
    CASE WHEN children_failed > 0 THEN (SELECT count(*) FROM longtasks_links
        WHERE task_id = t.id AND counted_as = 'failed' AND NOT seen) END
FROM longtasks_tasks t WHERE id {among("ids")} AND verdict IS NOT NULL
AND children = children_succeeded + children_failed + children_canceled
"""
_CLOSE = f"""
UPDATE longtasks_tasks AS t SET status = :status, verdict = NULL, error = coalesce(:error, error),
    finished_at = :now
WHERE id = :id RETURNING {_ENDED}
"""


async def _close(turn: Turn, ids: list[str]) -> list[_Ended]:
    closed = []
    for task_id, status, canceled, unseen in await turn.rows(_COMPLETE, ids=ids):
        error = None
        if canceled:
            status, error = "canceled", CANCELED
        elif unseen and status == "succeeded":
            message = f"{unseen:,} of its child tasks failed."
            status, error = "failed", error_text("children_failed", message)
        rows = await turn.rows(_CLOSE, id=task_id, status=status, error=error, now=turn.now)
        closed.append(_Ended._make(rows[0]))
    return closed
