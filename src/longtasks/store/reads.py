"""Reading tasks."""

from collections.abc import Sequence
from typing import Any

from ..values import TaskFilter, TaskRow
from .sql import Turn, among, batch, first_of_each

_SMALL = ", ".join(f"t.{name}" for name in TaskRow._fields[: TaskRow._fields.index("error")])
_REPORT = "LEFT JOIN longtasks_reports r ON r.task_id = t.id"
LIVE = "(t.expires_at IS NULL OR t.expires_at > :now)"
LISTED = "name <> ''"  # opens the index of that name


def _columns(*, result: bool, args: bool) -> str:
    # A parent holds its result or error back until its children have ended.
    outcome = "CASE WHEN t.status = 'succeeded' THEN t.result END" if result else "NULL"
    error = "CASE WHEN t.finished_at IS NOT NULL THEN t.error END"
    return f"{_SMALL}, {error}, r.progress, r.outputs, {outcome}, {'t.args' if args else 'NULL'}"


_GET, _GET_WHOLE = (
    f"""SELECT {_columns(result=True, args=args)} FROM longtasks_tasks t {_REPORT}
    WHERE t.id {among("ids")} AND (:now = 0.0 OR {LIVE})"""
    for args in (False, True)
)


def _in_order(ids: list[str], rows: Sequence[Any]) -> list[TaskRow | None]:
    found = {row[0]: TaskRow._make(row) for row in rows}
    return [found.get(task_id) for task_id in ids]


async def get(turn: Turn, ids: list[str]) -> list[TaskRow | None]:
    return _in_order(ids, await turn.rows(_GET, ids=ids, now=turn.now))


async def get_whole(turn: Turn, ids: list[str]) -> list[TaskRow | None]:
    """With the arguments."""
    return _in_order(ids, await turn.rows(_GET_WHOLE, ids=ids, now=turn.now))


async def just_written(turn: Turn, ids: list[str]) -> list[TaskRow]:
    """Whole, and even if a retention of zero has already expired them."""
    return [row for row in _in_order(ids, await turn.rows(_GET_WHOLE, ids=ids, now=0.0)) if row]


def mark(row: TaskRow) -> str:
    """Changes whenever a watcher would see a change. `_MARK` is the same in SQL."""
    children = row.children + row.children_succeeded + row.children_failed + row.children_canceled
    count = row.attempts + row.cancel_requested + children + (row.outputs or 0)
    return f"{row.status}{count}{row.progress or ''}"


_MARK = """t.status || CAST(t.attempts + CASE WHEN t.cancel_requested THEN 1 ELSE 0 END
    + t.children + t.children_succeeded + t.children_failed + t.children_canceled
    + coalesce(r.outputs, 0) AS text) || coalesce(r.progress, '')"""
_CHANGED = f"""
SELECT b.id, b.mark, {_columns(result=True, args=False)} FROM {batch("id text, mark text")}
LEFT JOIN longtasks_tasks t ON t.id = b.id {_REPORT}
WHERE t.id IS NULL OR CASE WHEN b.mark = '' THEN t.finished_at IS NOT NULL
                           ELSE b.mark <> {_MARK} END
"""


async def changed(
    turn: Turn, marks: list[tuple[str, str]]
) -> list[tuple[tuple[str, str], TaskRow | None]]:
    """The tasks that are gone, that no longer have the mark, or, with an empty one, have ended."""
    rows = await turn.rows(_CHANGED, batch=marks)
    return [((row[0], row[1]), TaskRow._make(row[2:]) if row[2] else None) for row in rows]


# A queue belongs to a type, and only a deploy changes it. So a group's two ends tell if it matters.
_QUEUE_AT_END = f"""(SELECT queue FROM longtasks_tasks
    WHERE {LISTED} AND name = c.name AND status = c.status ORDER BY id {{}} LIMIT 1)""".format
_USES_QUEUE = f"HAVING :queue IN ({_QUEUE_AT_END('ASC')}, {_QUEUE_AT_END('DESC')})"


async def page(turn: Turn, match: TaskFilter, before: str | None, limit: int) -> list[TaskRow]:
    """Newest first, without arguments or results."""
    given = match.model_dump(exclude_defaults=True)

    def conditions(table: str, *fields: str) -> str:
        tests = (among(f) if f == "status" else f"= :{f}" for f in fields if f in given)
        names = (f for f in fields if f in given)
        return "".join(f" AND {table}{f} {test}" for f, test in zip(names, tests, strict=True))

    if given and not given.keys() & {"parent", "job", "owner"}:
        # The newest of each type and status, merged: the cost does not grow with the table.
        where = f"""{LISTED} AND name = b.name AND status = b.status AND id < :before
            AND {LIVE.replace("t.", "")}{conditions("", "queue")}"""
        source = f"""(SELECT name, status FROM longtasks_counts c
            WHERE true{conditions("", "name", "status")} GROUP BY name, status
            {_USES_QUEUE if match.queue else ""}) b
            {first_of_each(where, "id DESC", ":limit")} {_REPORT}"""
    else:
        source = f"""longtasks_tasks t {_REPORT}
            WHERE t.id < :before AND {LIVE}{conditions("t.", *TaskFilter.model_fields)}"""
    select = f"SELECT {_columns(result=False, args=False)} FROM {source} ORDER BY t.id DESC"
    rows = await turn.rows(
        f"{select} LIMIT :limit", **given, before=before or "~", limit=limit, now=turn.now
    )
    return [TaskRow._make(row) for row in rows]


_OUTPUTS = """
SELECT number, attempt, value FROM longtasks_outputs
WHERE task_id = :id AND number > :after ORDER BY number LIMIT 200
"""


async def outputs(turn: Turn, task_id: str, after: int) -> Sequence[tuple[int, int, str]]:
    return await turn.rows(_OUTPUTS, id=task_id, after=after)


_ATTEMPTS = """
SELECT number, worker, started_at, finished_at, outcome, error, log
FROM longtasks_attempts WHERE task_id = :id
UNION ALL
SELECT attempts, worker, started_at, finished_at, status, NULL, NULL FROM longtasks_tasks t
WHERE id = :id AND attempts > 0 AND NOT EXISTS (
    SELECT 1 FROM longtasks_attempts WHERE task_id = t.id AND number = t.attempts)
ORDER BY 1
"""


async def attempts(turn: Turn, task_id: str) -> Sequence[Any]:
    return await turn.rows(_ATTEMPTS, id=task_id)
