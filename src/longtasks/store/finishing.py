"""Finishing tasks, with all that follows from it in the same transaction."""

import json

from ..model import endings
from ..model.names import WEBHOOK, new_id
from ..model.records import NewTask
from ..model.views import render
from ..plumbing.jsontext import dump
from . import keys, links, reads, runs, steps, transitions
from .conditions import FAILED
from .engine.sql import among
from .engine.turn import Turn
from .transitions import Finish, Sequel


async def finish(turn: Turn, tasks: list[Finish]) -> tuple[list[str], set[str]]:
    """Returns the ids for which it took effect, and those of them that have children."""
    if not tasks:
        return [], set()
    ended, sequels = await transitions.finish(turn, tasks)
    pointing = {id: result for id, _, _, _, result, _ in tasks if result and "/files/" in result}
    for task_id in [id for id in ended if id in pointing] if pointing else ():
        await links.add_files(turn, task_id, pointing[task_id])
    parents = {task.id for task in sequels if task.children}
    turn.finished += [id for id in ended if id not in parents] if parents else ended
    if sequels:
        relieved = await _follow_up(turn, [task for task in sequels if not task.children])
        await close_parents(turn, [*relieved, *parents])
    return ended, parents


_COMPLETE = f"""
SELECT id, pending_status, cancel_requested AND children_canceled > 0,
    CASE WHEN children_failed > 0 THEN (SELECT count(*) FROM longtasks_links
        WHERE task_id = t.id AND counted_as = {FAILED} AND NOT seen) ELSE 0 END
FROM longtasks_tasks t WHERE id {among("ids")} AND pending_status IS NOT NULL
AND children = children_succeeded + children_failed + children_canceled
"""


async def close_parents(turn: Turn, parents: list[str]) -> None:
    """Finishes those whose code and children have all ended, and then their parents in turn."""
    while parents:
        closed = []
        for parent, pending, cut_short, unseen in await turn.rows(_COMPLETE, ids=parents):
            status, error = endings.of_parent(pending, cut_short, unseen)
            closed += await transitions.close(turn, parent, status, error)
            turn.finished.append(parent)
        parents = await _follow_up(turn, closed)


async def _follow_up(turn: Turn, done: list[Sequel]) -> list[str]:
    """Returns the parents that these tasks may have been holding up."""
    await keys.drop_unique(turn, [task.id for task in done if task.unique_key])
    await links.update_expiry(
        turn, [task.id for task in done if task.linked or task.children or task.needs_others]
    )
    if webhooks := {task.id: task.webhook for task in done if task.webhook}:
        await _send_webhooks(turn, webhooks)
    if of_jobs := [task.id for task in done if task.job]:
        await runs.close(turn, await reads.just_written(turn, of_jobs))
    if follow_ups := {task.id: task.follow_ups for task in done if task.follow_ups}:
        await _create_follow_ups(turn, follow_ups)
    linked = [task.id for task in done if task.linked]
    await steps.tasks_ended(turn, linked)
    return await links.recount(turn, linked)


async def _create_follow_ups(turn: Turn, follow_ups: dict[str, str]) -> None:
    """From templates, since whoever ends a task may not have the application's code."""
    for row in await reads.just_written(turn, list(follow_ups)):
        if template := json.loads(follow_ups[row.id]).get(row.status):
            args = f"{{{dump(template.pop('parameter'))}:{render(row, admin=True).decode()}}}"
            task = NewTask(**template | {"id": new_id(turn.now), "args": args})
            await transitions.create(turn, [task])
            await links.add_needs(turn, task.id, await links.lock_for(turn, task.id, [row.id]))


async def _send_webhooks(turn: Turn, webhooks: dict[str, str]) -> None:
    deliveries = []
    for row in await reads.just_written(turn, list(webhooks)):
        target = json.loads(webhooks[row.id])
        args = dump({"url": target["url"], "body": render(row, target["base"]).decode()})
        title = f"Webhook for {row.name} {row.id}"
        deliveries.append(
            NewTask(new_id(turn.now), WEBHOOK, args, "webhooks", target["retention"], title=title)
        )
    await transitions.create(turn, deliveries)
