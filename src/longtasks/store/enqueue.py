"""Creating tasks: the parent, then the idempotency key, then `unique`, then the backlog."""

from collections import Counter
from collections.abc import Callable
from operator import attrgetter

from ..errors import BacklogFull, Conflict, InvalidInput, LongTasksError
from ..values import NewTask
from . import prune
from .sql import FOR_UPDATE, Turn, among, batch

_STORED = """id text, name text, args text, queue text, retention float, run_at float,
    priority int, resumes bool, owner text, title text, lane text, overrides text, trace text,
    webhook text, job text, scheduled_for text, parent text, hold int, unique_key text"""
_stored = attrgetter(*(column.split()[0] for column in _STORED.split(",")))
_INSERT = f"""
INSERT INTO longtasks_tasks (id, name, args, queue, retention, priority, resumes, owner, title,
    lane, overrides, trace, webhook, job, scheduled_for, parent, hold,
    is_unique, created_at, status, run_at)
SELECT id, name, args, queue, retention, priority, resumes, owner, title,
    lane, overrides, trace, webhook, job, scheduled_for, parent, hold,
    unique_key IS NOT NULL, :now, CASE WHEN run_at > :now THEN 'scheduled' ELSE 'queued' END,
    CASE WHEN run_at > 0 THEN run_at ELSE :now END
FROM {batch(_STORED)}
"""
_ATTACH_FILES = f"""
UPDATE longtasks_files AS f SET task_id = b.task_id FROM {batch("id text, task_id text")}
WHERE f.id = b.id
"""
_COUNT_CHILDREN = "UPDATE longtasks_tasks SET children = children + :n WHERE id = :id"
_EXISTING = f"SELECT id FROM longtasks_tasks WHERE id {among('ids')}"

Answer = str | LongTasksError


async def insert(turn: Turn, tasks: list[NewTask]) -> None:
    """Stores tasks that need no checks."""
    if not tasks:
        return
    await turn.rows(_INSERT, batch=list(map(_stored, tasks)), now=turn.now)
    if files := [(file, task.id) for task in tasks for file in task.files]:
        await turn.rows(_ATTACH_FILES, batch=files)
    for parent, n in Counter(task.parent for task in tasks if task.parent).items():
        await turn.rows(_COUNT_CHILDREN, id=parent, n=n)
        turn.news.add("task")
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
    if children := remaining(attrgetter("parent")):
        instead |= await _check_parents(turn, children)
    if keyed := remaining(attrgetter("key")):
        await _drop_expired(turn, [task.key for task in keyed])
        instead |= await _take_keys(turn, [(t.key, t.id, t.fingerprint) for t in keyed])
    if unique := remaining(attrgetter("unique_key")):
        instead |= await _take_keys(turn, [(t.unique_key, t.id, "") for t in unique])
    if bounded := remaining(attrgetter("backlog")):
        instead |= await _check_backlog(turn, bounded)
    await insert(turn, remaining(bool))

    def final(task_id: str) -> Answer:  # what a task repeats may itself repeat, or be refused
        answer = instead.get(task_id, task_id)
        return final(answer) if isinstance(answer, str) and answer != task_id else answer

    if instead:
        await _repoint_keys(turn, {t.id: final(t.id) for t in keyed + unique if t.id in instead})
    return [(turn.now, [final(task.id) for task in request]) for request in requests]


_PARENTS = f"""
SELECT id, attempts, status, verdict, cancel_requested FROM longtasks_tasks
WHERE id {among("ids")} ORDER BY id {FOR_UPDATE}
"""


async def _check_parents(turn: Turn, children: list[NewTask]) -> dict[str, Answer]:
    rows = await turn.rows(_PARENTS, ids=list({child.parent for child in children}))
    live = {(row[0], row[1]) for row in rows if row[2] == "running" and not (row[3] or row[4])}
    refusal = Conflict("The parent's attempt has ended or was canceled, so it starts no children.")
    return {c.id: refusal for c in children if (c.parent, c.parent_attempt) not in live}


_EXPIRED = f"""
SELECT k.task_id FROM longtasks_keys k WHERE k.key {among("keys")}
AND (SELECT expires_at FROM longtasks_tasks WHERE id = k.task_id) <= :now
"""
# The update changes nothing. It makes the statement wait for, lock and return a rival's row.
_TAKE_KEYS = f"""
INSERT INTO longtasks_keys (key, task_id, fingerprint)
SELECT * FROM {batch("key text, task_id text, fingerprint text")} WHERE true
ON CONFLICT (key) DO UPDATE SET fingerprint = longtasks_keys.fingerprint
RETURNING key, task_id, fingerprint
"""


async def _drop_expired(turn: Turn, keys: list[str | None]) -> None:
    await prune.delete(turn, [id for (id,) in await turn.rows(_EXPIRED, keys=keys, now=turn.now)])


async def _take_keys(turn: Turn, wanted: list[tuple[str | None, str, str]]) -> dict[str, Answer]:
    firsts = {row[0]: row for row in reversed(wanted)}
    # Sorted, so that two writers take the same keys in the same order.
    holders = {row[0]: row for row in await turn.rows(_TAKE_KEYS, batch=sorted(firsts.values()))}
    reused = InvalidInput(
        "This idempotency key was used with other arguments. Send the same ones, or a new key."
    )
    return {
        task_id: holders[key][1] if holders[key][2] == fingerprint else reused
        for key, task_id, fingerprint in wanted
        if holders[key][1] != task_id
    }


_REPOINT = f"""
UPDATE longtasks_keys AS k SET task_id = b.target FROM {batch("id text, target text")}
WHERE k.task_id = b.id
"""
_DROP_KEYS = f"DELETE FROM longtasks_keys WHERE task_id {among('ids')}"


async def _repoint_keys(turn: Turn, answers: dict[str, Answer]) -> None:
    """A task that was not created hands its keys to the one it repeats, or gives them up."""
    if moved := [(id, to) for id, to in answers.items() if isinstance(to, str)]:
        await turn.rows(_REPOINT, batch=moved)
    if refused := [id for id, to in answers.items() if not isinstance(to, str)]:
        await turn.rows(_DROP_KEYS, ids=refused)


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
