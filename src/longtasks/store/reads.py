"""Reading tasks."""

from ..model.records import TaskFilter, TaskRow
from .conditions import LISTED, SUCCEEDED, WAITING, first_of_each, newest_with, oldest_with
from .engine.sql import among, batch
from .engine.turn import Turn

_SMALL = ", ".join(f"t.{name}" for name in TaskRow._fields[: TaskRow._fields.index("error")])
_WAITS = f"CASE WHEN t.status = {WAITING} THEN t.waits END"
_REPORT = "LEFT JOIN longtasks_reports r ON r.task_id = t.id"
LIVE = "(t.expires_at IS NULL OR t.expires_at > :now)"


def _columns(*, result: bool, args: bool) -> str:
    # A parent holds its result or error back until its children have ended.
    outcome = f"CASE WHEN t.status = {SUCCEEDED} THEN t.result END" if result else "NULL"
    error = "CASE WHEN t.finished_at IS NOT NULL THEN t.error END"
    rest = f"r.progress, r.outputs, {outcome}, {'t.args' if args else 'NULL'}"
    return f"{_SMALL}, {error}, {_WAITS}, {rest}"


_GET, _GET_WHOLE = (
    f"""SELECT {_columns(result=True, args=args)} FROM longtasks_tasks t {_REPORT}
    WHERE t.id {among("ids")} AND (:now = 0.0 OR {LIVE})"""
    for args in (False, True)
)


async def _in_order(turn: Turn, sql: str, ids: list[str], now: float) -> list[TaskRow | None]:
    found = {row.id: row for row in map(TaskRow._make, await turn.rows(sql, ids=ids, now=now))}
    return [found.get(task_id) for task_id in ids]


async def get(turn: Turn, ids: list[str]) -> list[TaskRow | None]:
    return await _in_order(turn, _GET, ids, turn.now)


async def get_even_if_expired(turn: Turn, ids: list[str]) -> list[TaskRow | None]:
    return await _in_order(turn, _GET, ids, 0.0)


async def get_whole(turn: Turn, ids: list[str]) -> list[TaskRow | None]:
    """With the arguments."""
    return await _in_order(turn, _GET_WHOLE, ids, turn.now)


async def just_written(turn: Turn, ids: list[str]) -> list[TaskRow]:
    """Whole, and even if a retention of zero has already expired them."""
    return [row for row in await _in_order(turn, _GET_WHOLE, ids, 0.0) if row]


def state_mark(row: TaskRow) -> str:
    """Changes whenever the task as it is shown does."""
    children = row.children + row.children_succeeded + row.children_failed + row.children_canceled
    count = row.attempts + row.cancel_requested + children
    return f"{row.status}{count}{row.progress or ''}{row.waits or ''}"


def mark(row: TaskRow) -> str:
    """Changes with the output too. `_MARK` is the same in SQL."""
    return f"{row.outputs or 0}{state_mark(row)}"


_MARK = f"""CAST(coalesce(r.outputs, 0) AS text) || t.status
    || CAST(t.attempts + CASE WHEN t.cancel_requested THEN 1 ELSE 0 END + t.children
        + t.children_succeeded + t.children_failed + t.children_canceled AS text)
    || coalesce(r.progress, '') || coalesce({_WAITS}, '')"""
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
    return [
        ((id, mark), TaskRow(found, *rest) if found else None) for id, mark, found, *rest in rows
    ]


# A queue belongs to a type, and only a deploy changes it. So a group's two ends tell if it matters.
_QUEUES_AT_ENDS = ", ".join(
    f"(SELECT queue FROM longtasks_tasks WHERE {LISTED} AND name = c.name AND {where} "
    f"ORDER BY {order} LIMIT 1)"
    for where, order in (
        newest_with("status", "c.status", "'~'"),
        oldest_with("status", "c.status"),
    )
)


async def page(turn: Turn, match: TaskFilter, before: str | None, limit: int) -> list[TaskRow]:
    """Newest first, without arguments or results."""
    given = match.model_dump(exclude_defaults=True)
    tests = {f: f" AND {f} {among(f) if f == 'status' else f'= :{f}'}" for f in given}
    live = LIVE.replace("t.", "")
    indexed = next((field for field in ("parent", "job", "owner") if field in given), None)
    if given and not indexed:
        # The newest of each type and status, merged: the cost does not grow with the table.
        groups = f"""SELECT name, status FROM longtasks_counts c
            WHERE true{tests.pop("name", "")}{tests.pop("status", "")} GROUP BY name, status
            {f"HAVING :queue IN ({_QUEUES_AT_ENDS})" if tests else ""}"""
        where, order = newest_with("status", "b.status")
        where = f"{LISTED} AND name = b.name AND {where}"
    else:
        groups = "SELECT 1"
        where, order = (
            newest_with(indexed, f":{indexed}") if indexed else ("id < :before", "id DESC")
        )
        tests.pop(indexed or "", None)
    newest = first_of_each(f"{where} AND {live}{''.join(tests.values())}", order, ":limit")
    sql = f"""SELECT {_columns(result=False, args=False)} FROM ({groups}) b {newest} {_REPORT}
        ORDER BY t.id DESC LIMIT :limit"""
    return await turn.records(
        TaskRow, sql, **given, before=before or "~", limit=limit, now=turn.now
    )
