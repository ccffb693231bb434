"""Creating tasks: the parent, then the idempotency key, then `unique`, then the backlog."""

from collections.abc import Callable
from operator import attrgetter

from ..errors import BacklogFull, Conflict, LongTasksError
from ..model.records import NewTask
from . import files, keys, links, transitions
from .conditions import EXISTING, IS_UNFINISHED, RUNNING, STATUS
from .engine.runner import one_statement
from .engine.sql import FOR_UPDATE, among, batch
from .engine.turn import Turn
from .transitions import Hurry

Answer = str | LongTasksError


def _need_only_rows(requests: list[list[NewTask]]) -> bool:
    for request in requests:
        for t in request:
            if t.parent or t.key or t.unique_key or t.backlog or t.limit_key or t.files:
                return False
    return True


@one_statement(_need_only_rows)
async def enqueue(turn: Turn, requests: list[list[NewTask]]) -> list[tuple[float, list[Answer]]]:
    """The time, and for each task its own id, the id of the task it repeats, or a refusal."""
    tasks = [task for request in requests for task in request]
    if not turn.replay and _need_only_rows(requests):
        await transitions.create(turn, tasks)
        return [(turn.now, [task.id for task in request]) for request in requests]
    instead: dict[str, Answer] = {}

    def remaining(having: Callable[[NewTask], object]) -> list[NewTask]:
        return [task for task in filter(having, tasks) if task.id not in instead]

    if turn.replay:
        instead = {id: id for id in await turn.column(EXISTING, ids=[t.id for t in tasks])}
    fresh = remaining(bool)
    if children := remaining(attrgetter("parent")):
        instead |= await _check_parents(turn, children)
    if keyed := remaining(attrgetter("key")):
        instead |= await keys.take(turn, keyed)
    unique = remaining(attrgetter("unique_key"))
    twins = await _twins(turn, unique)
    instead |= twins
    if bounded := remaining(attrgetter("backlog")):
        instead |= await _check_backlog(turn, bounded)
    await transitions.create(turn, remaining(bool))
    for task in remaining(attrgetter("files")):
        await files.attach(turn, task.id, list(task.files))

    def final(task_id: str) -> Answer:  # what a task repeats may itself repeat, or be refused
        answer = instead.get(task_id, task_id)
        return final(answer) if isinstance(answer, str) and answer != task_id else answer

    if instead or children:
        got = [(task, id) for task in fresh if isinstance(id := final(task.id), str)]
        await keys.hand_on(turn, {t.id: final(t.id) for t in keyed + unique if t.id in instead})
        await _hurry(
            turn, [(task, id) for task, id in got if task.id in twins and not task.debounce]
        )
        if shared := [id for task, id in got if id != task.id and not task.parent]:
            await turn.rows(_SHARE, ids=shared)
        await links.add_children(turn, [(task, id) for task, id in got if task.parent])
    return [(turn.now, [final(task.id) for task in request]) for request in requests]


async def _twins(turn: Turn, tasks: list[NewTask]) -> dict[str, str]:
    """The task that each start joins. A debounced start joins only one that has not begun."""
    key_of = {task.id: task.unique_key or "" for task in tasks}
    twins = await keys.take_unique(turn, key_of)
    wishes = {
        twins[task.id]: (twins[task.id], task.run_at, task.debounce, task.priority)
        for task in sorted(tasks, key=attrgetter("run_at"))
        if task.debounce and task.id in twins and twins[task.id] not in key_of
    }
    if wishes and (begun := wishes.keys() - await transitions.postpone(turn, [*wishes.values()])):
        await keys.drop_unique(turn, list(begun))
        return await keys.take_unique(turn, key_of)
    return twins


_SHARE = f"""
UPDATE longtasks_tasks SET shared = true
WHERE id {among("ids")} AND parent IS NOT NULL AND finished_at IS NULL AND NOT shared
"""


async def _hurry(turn: Turn, starts: list[tuple[NewTask, str]]) -> None:
    """A twin takes the earliest time and the highest priority that anyone has asked for."""
    wishes: dict[str, Hurry] = {}
    for task, twin in starts:
        new = Hurry(twin, task.run_at or turn.now, task.priority)
        old = wishes.get(twin, new)
        wishes[twin] = Hurry(twin, min(old.run_at, new.run_at), max(old.priority, new.priority))
    await transitions.hurry(turn, list(wishes.values()))


_LIVE_PARENTS = f"""
SELECT id, claims FROM longtasks_tasks t WHERE id {among("ids")} AND {STATUS} = {RUNNING}
AND pending_status IS NULL AND NOT cancel_requested ORDER BY id {FOR_UPDATE}
"""


async def _check_parents(turn: Turn, children: list[NewTask]) -> dict[str, Answer]:
    claims = dict(await turn.rows(_LIVE_PARENTS, ids=list({child.parent for child in children})))
    refusal = Conflict("The parent's attempt has ended or was canceled, so it starts no children.")
    return {c.id: refusal for c in children if claims.get(c.parent) != c.parent_claim}


def _of_clients(condition: str, most: str) -> str:
    return f"""(SELECT count(*) FROM (SELECT 1 FROM longtasks_tasks
        WHERE from_client AND finished_at IS NULL AND {condition} LIMIT {most}) counted)"""


_OF_ANYONE = f"""(SELECT CAST(coalesce(sum(present), 0) AS bigint) FROM longtasks_counts
    WHERE name = b.name AND {IS_UNFINISHED})"""
# While everyone's tasks together leave room, those of clients need not be counted.
_PENDING = f"""
SELECT b.name, b.owner, CASE
    WHEN b.owner IS NOT NULL
        THEN {_of_clients("name = b.name AND party = 'owner ' || b.owner", ":per_owner")}
    WHEN {_OF_ANYONE} + :new > :in_all THEN {_of_clients("name = b.name", ":in_all")}
    ELSE 0 END
FROM {batch("name text, owner text")}
"""


async def _check_backlog(turn: Turn, tasks: list[NewTask]) -> dict[str, Answer]:
    groups = {(task.name, owner) for task in tasks for owner in (None, task.owner)}
    assert tasks[0].backlog
    rows = await turn.rows(
        _PENDING, batch=list(groups), new=len(tasks), **tasks[0].backlog._asdict()
    )
    pending = {(name, owner): count for name, owner, count in rows}
    refused: dict[str, Answer] = {}
    for task in tasks:
        assert task.backlog
        if pending[task.name, None] >= task.backlog.in_all:
            whose = f"{task.backlog.in_all:,} {task.name} tasks are unfinished (max_pending)"
        elif task.owner and pending[task.name, task.owner] >= task.backlog.per_owner:
            whose = f"You have {task.backlog.per_owner:,} unfinished {task.name} tasks"
        else:
            for owner in {None, task.owner}:
                pending[task.name, owner] += 1
            continue
        refused[task.id] = BacklogFull(f"{whose}. Try again when some have ended.")
    return refused
