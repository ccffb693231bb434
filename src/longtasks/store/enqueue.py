"""Creating tasks: the parent, then the idempotency key, then `unique`, then the backlog."""

from collections.abc import Callable
from operator import attrgetter

from ..errors import BacklogFull, Conflict, LongTasksError
from ..values import NewTask
from . import keys, links
from .sql import FOR_UPDATE, Turn, among, batch

_STORED = """id text, name text, args text, queue text, retention float, run_at float,
    priority int, resumes bool, owner text, title text, lane text, overrides text, trace text,
    webhook text, job text, scheduled_for text, parent text, hold int, unique_key text"""
_stored = attrgetter(*(column.split()[0] for column in _STORED.split(",")))
_INSERT = f"""
INSERT INTO longtasks_tasks (id, name, args, queue, retention, priority, resumes, owner, title,
    lane, overrides, trace, webhook, job, scheduled_for, parent, hold,
    is_unique, linked, created_at, status, run_at)
SELECT id, name, args, queue, retention, priority, resumes, owner, title,
    lane, overrides, trace, webhook, job, scheduled_for, parent, hold,
    unique_key IS NOT NULL, parent IS NOT NULL, :now,
    CASE WHEN run_at > :now THEN 'scheduled' ELSE 'queued' END,
    CASE WHEN run_at > 0 THEN run_at ELSE :now END
FROM {batch(_STORED)}
"""
_ATTACH_FILES = f"""
UPDATE longtasks_files AS f SET task_id = b.task_id FROM {batch("id text, task_id text")}
WHERE f.id = b.id
"""
_EXISTING = f"SELECT id FROM longtasks_tasks WHERE id {among('ids')}"

Answer = str | LongTasksError


async def insert(turn: Turn, tasks: list[NewTask]) -> None:
    """Stores tasks that need no checks."""
    if not tasks:
        return
    await turn.rows(_INSERT, batch=list(map(_stored, tasks)), now=turn.now)
    if files := [(file, task.id) for task in tasks for file in task.files]:
        await turn.rows(_ATTACH_FILES, batch=files)
    turn.news.add("ready")
    if max(task.run_at for task in tasks) > turn.now:
        turn.news.add("work")


async def enqueue(turn: Turn, requests: list[list[NewTask]]) -> list[tuple[float, list[Answer]]]:
    """The time, and for each task its own id, the id of the task it repeats, or a refusal."""
    tasks = [task for request in requests for task in request]
    instead: dict[str, Answer] = {}

    def remaining(having: Callable[[NewTask], object]) -> list[NewTask]:
        return [task for task in tasks if having(task) and task.id not in instead]

    if turn.replay:
        instead = {id: id for (id,) in await turn.rows(_EXISTING, ids=[t.id for t in tasks])}
    fresh = remaining(bool)
    if children := remaining(attrgetter("parent")):
        instead |= await _check_parents(turn, children)
    if keyed := remaining(attrgetter("key")):
        instead |= await keys.take(turn, keyed)
    unique = remaining(attrgetter("unique_key"))
    twins = await keys.take_unique(turn, unique) if unique else {}
    instead |= twins
    if bounded := remaining(attrgetter("backlog")):
        instead |= await _check_backlog(turn, bounded)
    await insert(turn, remaining(bool))

    def final(task_id: str) -> Answer:  # what a task repeats may itself repeat, or be refused
        answer = instead.get(task_id, task_id)
        return final(answer) if isinstance(answer, str) and answer != task_id else answer

    if instead or children:
        got = [(task, id) for task in fresh if isinstance(id := final(task.id), str)]
        await keys.hand_on(turn, {t.id: final(t.id) for t in keyed + unique if t.id in instead})
        await _hurry(turn, [(task, id) for task, id in got if task.id in twins])
        if shared := [id for task, id in got if id != task.id and not task.parent]:
            await turn.rows(_SHARE, ids=shared)
        await links.add_children(turn, [(task, id) for task, id in got if task.parent])
    return [(turn.now, [final(task.id) for task in request]) for request in requests]


_SHARE = f"""
UPDATE longtasks_tasks SET shared = true
WHERE id {among("ids")} AND parent IS NOT NULL AND finished_at IS NULL AND NOT shared
"""
# A twin that waits for a retry keeps its time, or repeated starts would undo the delay.
_SOONER = "t.status || '' = 'scheduled' AND t.attempts = 0 AND b.run_at < t.run_at"
_HURRY = f"""
UPDATE longtasks_tasks AS t SET
    priority = CASE WHEN b.priority > t.priority THEN b.priority ELSE t.priority END,
    run_at = CASE WHEN {_SOONER} THEN b.run_at ELSE t.run_at END,
    status = CASE WHEN {_SOONER} AND b.run_at <= :now THEN 'queued' ELSE t.status END
FROM {batch("id text, run_at float, priority int")}
WHERE t.id = b.id AND (b.priority > t.priority OR {_SOONER}) RETURNING 1
"""


async def _hurry(turn: Turn, starts: list[tuple[NewTask, str]]) -> None:
    """A twin takes the earliest time and the highest priority that anyone has asked for."""
    wishes: dict[str, tuple[str, float, int]] = {}
    for task, twin in starts:
        due = task.run_at or turn.now
        _, earliest, highest = wishes.get(twin, (twin, due, task.priority))
        wishes[twin] = twin, min(earliest, due), max(highest, task.priority)
    if wishes and await turn.rows(_HURRY, batch=list(wishes.values()), now=turn.now):
        turn.news.update(("task", "work"))


_PARENTS = f"""
SELECT id, attempts, status, verdict, cancel_requested FROM longtasks_tasks
WHERE id {among("ids")} ORDER BY id {FOR_UPDATE}
"""


async def _check_parents(turn: Turn, children: list[NewTask]) -> dict[str, Answer]:
    rows = await turn.rows(_PARENTS, ids=list({child.parent for child in children}))
    live = {(row[0], row[1]) for row in rows if row[2] == "running" and not (row[3] or row[4])}
    refusal = Conflict("The parent's attempt has ended or was canceled, so it starts no children.")
    return {c.id: refusal for c in children if (c.parent, c.parent_attempt) not in live}


_PENDING = f"""
SELECT b.name, b.owner, CASE WHEN b.owner IS NULL THEN (
    SELECT CAST(coalesce(sum(present), 0) AS bigint) FROM longtasks_counts
    WHERE name = b.name AND status IN ('scheduled', 'queued', 'running')
) ELSE (
    SELECT count(*) FROM (SELECT 1 FROM longtasks_tasks
        WHERE owner = b.owner AND name = b.name AND finished_at IS NULL LIMIT :most) mine
) END FROM {batch("name text, owner text")}
"""


async def _check_backlog(turn: Turn, tasks: list[NewTask]) -> dict[str, Answer]:
    groups = {(task.name, owner) for task in tasks for owner in (None, task.owner)}
    most = max(task.backlog[1] for task in tasks if task.backlog)
    pending = {(r[0], r[1]): r[2] for r in await turn.rows(_PENDING, batch=list(groups), most=most)}
    refused: dict[str, Answer] = {}
    for task in tasks:
        assert task.backlog
        if pending[task.name, None] >= task.backlog[0]:
            whose = f"{task.backlog[0]:,} {task.name} tasks are unfinished (max_pending)"
        elif task.owner and pending[task.name, task.owner] >= task.backlog[1]:
            whose = f"You have {task.backlog[1]:,} unfinished {task.name} tasks"
        else:
            for owner in {None, task.owner}:
                pending[task.name, owner] += 1
            continue
        refused[task.id] = BacklogFull(f"{whose}. Try again when some have ended.")
    return refused
