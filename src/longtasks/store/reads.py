"""Reading tasks."""

from collections.abc import Callable

from ..model.records import TaskFilter, TaskRow
from .conditions import FAILED, LISTED, SUCCEEDED, WAITING, first_of_each, newest_with, oldest_with
from .engine.room import LARGE
from .engine.runner import surveying
from .engine.sql import among, batch, bytes_in
from .engine.turn import LATER, Turn

_SMALL = ", ".join(f"t.{name}" for name in TaskRow._fields[: TaskRow._fields.index("error")])
_WAITS = f"CASE WHEN t.status = {WAITING} THEN t.waits END"
_REPORT = "LEFT JOIN longtasks_reports r ON r.task_id = t.id"
LIVE = "(t.expires_at IS NULL OR t.expires_at > :now)"
LAST_ERROR = f"""CASE WHEN t.status = {FAILED} THEN t.error
    WHEN t.finished_at IS NULL AND t.attempts > 0
    THEN (SELECT error FROM longtasks_attempts WHERE task_id = t.id AND number = t.attempts) END"""
_STILL_RUNNING = f"""CASE WHEN t.status <> {SUCCEEDED} AND t.attempts > 0
    THEN (SELECT true FROM longtasks_abandoned_attempts WHERE task_id = t.id LIMIT 1) END"""


def _if_small(column: str) -> str:
    """With `:shared`, a large value is left out. It reads as empty, which no JSON is."""
    return f"CASE WHEN :shared AND {bytes_in(column)} > {LARGE} THEN '' ELSE {column} END"


def _columns(*, result: bool, args: bool, read: Callable[[str], str] = str) -> str:
    # A parent holds its result or error back until its children have ended.
    outcome = f"CASE WHEN t.status = {SUCCEEDED} THEN {read('t.result')} END" if result else "NULL"
    error = "CASE WHEN t.finished_at IS NOT NULL THEN t.error END"
    shown = f"{_SMALL}, {error}, {_WAITS}, r.progress, r.outputs, {outcome}"
    if result and not args:  # only admins see the rest, and a client's poll is spared it
        return shown
    return f"{shown}, {read('t.args') if args else 'NULL'}, {LAST_ERROR}, {_STILL_RUNNING}"


_GET, _GET_WHOLE = (
    f"""SELECT {_columns(result=True, args=args, read=_if_small)} FROM longtasks_tasks t {_REPORT}
    WHERE t.id {among("ids")} AND (:now = 0.0 OR {LIVE})"""
    for args in (False, True)
)


async def _in_order(turn: Turn, sql: str, ids: list[str], now: float) -> list[TaskRow | None]:
    rows = await turn.records(TaskRow, sql, ids=ids, now=now, shared=turn.shared)
    found = {row.id: LATER if row.result == "" or row.args == "" else row for row in rows}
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
SELECT b.id, b.mark, {_columns(result=True, args=False, read=_if_small)}
FROM {batch("id text, mark text")}
LEFT JOIN longtasks_tasks t ON t.id = b.id {_REPORT}
WHERE t.id IS NULL OR CASE WHEN b.mark = '' THEN t.finished_at IS NOT NULL
                           ELSE b.mark <> {_MARK} END
"""


async def changed(
    turn: Turn, marks: list[tuple[str, str]]
) -> list[tuple[tuple[str, str], TaskRow | None]]:
    """The tasks that are gone, that no longer have the mark, or, with an empty one, have ended."""
    rows = await turn.rows(_CHANGED, batch=marks, shared=True)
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


# A task's id is made before the task is stored, and in a burst runs ahead of the clock.
_ID_EARLIER, _ID_LATER = 60, 10  # seconds, at most
_ROUNDING = 5e-7  # times are shown to the microsecond


def _first_id_at(moment: float) -> str:
    return f"{int(moment * 1000):012x}{'0' * 20}"


def time_of(task_id: str) -> float:
    return int(task_id[:12], 16) / 1000


class Scope:
    """A filter as SQL: which strands of an index to walk, newest first, and what to test.

    `strands` is a query for a name and a status, which `where` finds as `b`. `tests` has those that
    the index does not answer, and `all_tests` every one. It leaves out what only a search can tell.
    """

    def __init__(self, match: TaskFilter, before: str | None, now: float) -> None:
        given = match.model_dump(exclude_defaults=True, exclude={"q", "cause"})
        self.before, self.floor = before or "~", ""
        tests = {f: f"{f} {among(f) if f == 'status' else f'= :{f}'}" for f in given}
        indexed = next((field for field in ("parent", "job", "owner") if field in given), None)
        by_type = not indexed and given.keys() & {"name", "status", "queue"}
        if match.created_after:
            given["created_after"] = moment = match.created_after.timestamp() - _ROUNDING
            tests["created_after"] = "created_at >= :created_after"
            self.floor = _first_id_at(moment - _ID_EARLIER)
        if match.created_before:
            given["created_before"] = moment = match.created_before.timestamp() - _ROUNDING
            tests["created_before"] = "created_at < :created_before"
            self.before = min(self.before, _first_id_at(moment + _ID_LATER))
        tests["live"] = LIVE.replace("t.", "")
        self.parameters = given | {"now": now}
        self.all_tests = " AND ".join(tests.values())
        if by_type:
            # The newest of each type and status, merged: the cost does not grow with the table.
            self.strands = f"""SELECT name AS strand_name, status AS strand_status
                FROM longtasks_counts c
                WHERE {tests.pop("name", "true")} AND {tests.pop("status", "true")}
                GROUP BY name, status HAVING sum(present) > 0
                {f"AND :queue IN ({_QUEUES_AT_ENDS})" if match.queue else ""}"""
            where, self.order = newest_with("status", "b.strand_status")
            self.where = f"{LISTED} AND name = b.strand_name AND {where}"
        else:
            self.strands = "SELECT '', ''"
            self.where, self.order = (
                newest_with(indexed, f":{indexed}") if indexed else ("id < :before", "id DESC")
            )
            tests.pop(indexed or "", None)
        self.tests = " AND ".join(tests.values())


@surveying
async def page(turn: Turn, match: TaskFilter, before: str | None, limit: int) -> list[TaskRow]:
    """Newest first, without arguments or results."""
    scope = Scope(match, before, turn.now)
    # Tasks below the floor fill the limit, which ends the walk. They are dropped afterwards.
    newest = first_of_each(
        f"{scope.where} AND (id < :floor OR {scope.tests})", scope.order, ":limit"
    )
    sql = f"""SELECT {_columns(result=False, args=False)} FROM ({scope.strands}) b
        {newest} {_REPORT}
        ORDER BY t.id DESC LIMIT :limit"""
    rows = await turn.records(
        TaskRow, sql, **scope.parameters, before=scope.before, floor=scope.floor, limit=limit
    )
    return [row for row in rows if row.id >= scope.floor]


@surveying
async def matching(turn: Turn, match: TaskFilter, ids: list[str]) -> list[TaskRow]:
    """Those of these tasks that pass the filter, newest first, with their arguments."""
    scope = Scope(match, None, turn.now)
    # CASE, so that the planner does not find them by another index than their ids'.
    sql = f"""SELECT {_columns(result=False, args=True)} FROM longtasks_tasks t {_REPORT}
        WHERE t.id {among("ids")} AND CASE WHEN {scope.all_tests} THEN true END
        ORDER BY t.id DESC"""
    return await turn.records(TaskRow, sql, **scope.parameters, ids=ids)
