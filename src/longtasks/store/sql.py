"""One SQL text for both databases, and the transaction that store operations run in.

A statement takes a whole batch as a parameter, so its cost in round trips and thread switches is
the same for one task or a thousand.
"""

import functools
import re
from collections.abc import Awaitable, Sequence
from typing import Any, Protocol

from pydantic_core import to_json

# Values of `tasks.hold`: why a queued task is out of the claim's way.
READY, PARKED, SUSPECT, AWAITS_RUN = 0, 1, 2, 3

_ALTERNATIVES = re.compile("«([^«»¦]*)¦([^«»¦]*)»")
_TYPES = {"text": "text", "int": "integer", "float": "float8", "bool": "boolean"}


def either(sqlite: str, postgres: str) -> str:
    return f"«{sqlite}¦{postgres}»"


def batch(columns: str) -> str:
    """The table `b`, made of the tuples in the parameter `batch`, which must not be empty."""
    typed = list(enumerate(column.split() for column in columns.split(",")))
    picks = ", ".join(f":batch_{i} AS {name}" for i, (name, _) in typed)
    arrays = ", ".join(f"CAST(:batch_{i} AS {_TYPES[kind]}[])" for i, (_, kind) in typed)
    names = ", ".join(name for _, (name, _) in typed)
    return either(f"(SELECT {picks} FROM json_each(:batch)) b", f"unnest({arrays}) b({names})")


def among(parameter: str) -> str:
    """Follows a column: it is one of the strings in a list parameter."""
    return either(
        f"IN (SELECT value FROM json_each(:{parameter}))", f"= ANY(CAST(:{parameter} AS text[]))"
    )


ROW = either("rowid", "ctid")
SKIP_LOCKED = either("", "FOR UPDATE SKIP LOCKED")
FOR_UPDATE = either("", "FOR UPDATE")


def rows_in(select: str) -> str:
    """A condition for the rows whose `ROW` a query gives. The query runs exactly once."""
    return either(f"rowid IN ({select})", f"ctid = ANY(ARRAY({select}))")


def first_of_each(where: str, order: str, limit: str, lock: str = "") -> str:
    """Follows a table `b`: joins to each of its rows the first matching tasks, as `t`."""
    rest = f"FROM longtasks_tasks WHERE {where} ORDER BY {order} LIMIT {limit}"
    return either(
        f"CROSS JOIN longtasks_tasks t ON t.rowid IN (SELECT rowid {rest})",
        f"CROSS JOIN LATERAL (SELECT ctid, * {rest} {lock}) t",
    )


def bind(sql: str, parameters: dict[str, Any], postgres: bool) -> tuple[str, dict[str, Any]]:
    """The statement in one dialect, with lists and batches as `among` and `batch` read them."""
    varying = None
    if rows := parameters.get("batch"):
        columns = list(zip(*rows, strict=True))
        if postgres:
            parameters.update((f"batch_{i}", list(column)) for i, column in enumerate(columns))
        else:
            # Reading a value from JSON is dear, so a column with only one is passed as it is.
            varying = tuple(i for i, c in enumerate(columns) if c.count(c[0]) < len(c))
            parameters.update((f"batch_{i}", column[0]) for i, column in enumerate(columns))
            parameters["batch"] = list(zip(*(columns[i] for i in varying), strict=True)) or [
                0
            ] * len(rows)
    if not postgres:
        parameters = {
            k: to_json(v).decode() if type(v) is list else v for k, v in parameters.items()
        }
    return _for_dialect(sql, postgres, varying), parameters


@functools.lru_cache(maxsize=1024)
def _for_dialect(sql: str, postgres: bool, varying: tuple[int, ...] | None) -> str:
    while _ALTERNATIVES.search(sql):
        sql = _ALTERNATIVES.sub(r"\2" if postgres else r"\1", sql)
    for place, column in enumerate(varying or ()):
        sql = sql.replace(f":batch_{column} AS", f"json_extract(value, '$[{place}]') AS")
    return sql


class Connection(Protocol):
    postgres: bool

    def rows(self, sql: str, /, **parameters: Any) -> Awaitable[Sequence[Any]]: ...


class Turn:
    """A connection at one moment: one transaction of the writer, or one round of reads."""

    def __init__(self, connection: Connection, now: float, *, replay: bool = False) -> None:
        self.rows = connection.rows
        self.postgres = connection.postgres
        self.now = now
        self.replay = replay  # an earlier try may have committed without our hearing of it
        # "ready": there are tasks to claim. "work", "task" and "job": workers, watchers and
        # schedulers should look again.
        self.news: set[str] = set()
        self.freed: list[str] = []  # lanes that have lost a task
        self.finished: list[str] = []
        self.canceled: set[tuple[str, int]] = set()  # attempts that must stop
        self.operation: object = None  # the one that ran last, and so the likely cause of a failure
        self._locks: set[int] = set()

    async def lock(self, key: int) -> None:
        """Keeps other writers out until the commit. On SQLite they already are."""
        if self.postgres and key not in self._locks:
            # A statement of its own, so that the next one sees what the last holder wrote.
            await self.rows("SELECT pg_advisory_xact_lock(1819571059, :key)", key=key)
            self._locks.add(key)


# Taken in this order.
JOBS_LOCK, GATES_LOCK = 1, 2
