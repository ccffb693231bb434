"""One statement for both databases.

A statement on the path of every task is SQL text that takes a whole batch as a parameter, so its
cost in round trips and thread switches is the same for one task or a thousand. The others are
SQLModel expressions, which are compiled to the same kind of text when they are first used.
"""

import functools
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from pydantic_core import to_json
from sqlalchemy import Boolean, ClauseElement, ColumnElement, inspect, literal_column
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.dialects.postgresql.base import PGDialect
from sqlmodel import SQLModel, col

Statement = str | ClauseElement

_ALTERNATIVES = re.compile("«([^«»¦]*)¦([^«»¦]*)»")
_BATCH = [f"batch_{i}" for i in range(64)]
_UNNEST = "unnest(:batch)"
_TYPES = {"text": "text", "int": "integer", "float": "float8", "bool": "boolean"}


def either(sqlite: str, postgres: str) -> str:
    return f"«{sqlite}¦{postgres}»"


def batch(columns: str) -> str:
    """The table `b`, made of the tuples in the parameter `batch`, which must not be empty."""
    picks = [
        f"{either(f':batch_{i}', f'CAST(:batch_{i} AS {_TYPES[kind]})')} AS {name}"
        for i, (name, kind) in enumerate(column.split() for column in columns.split(","))
    ]
    return f"(SELECT {', '.join(picks)} FROM {either('json_each(:batch)', _UNNEST)}) b"


def batch_of(table: type[SQLModel], names: Iterable[str], *before: str) -> str:
    """`batch`, with the types that these columns have in a table, after any others."""
    kinds = {str: "text", int: "int", float: "float", bool: "bool"}
    stored = inspect(table).columns
    typed = (f"{name} {kinds[stored[name].type.python_type]}" for name in names)
    return batch(", ".join([*before, *typed]))


def among(parameter: str) -> str:
    """Follows a column: it is one of the strings in a list parameter."""
    return either(
        f"IN (SELECT value FROM json_each(:{parameter}))", f"= ANY(CAST(:{parameter} AS text[]))"
    )


def among_few(select: str) -> str:
    """Follows a column: a query gives it. For IN, PostgreSQL would build a hash table each time."""
    return either(f"IN ({select})", f"= ANY(ARRAY({select}))")


ROW = either("rowid", "ctid")
SKIP_LOCKED = either("", "FOR UPDATE SKIP LOCKED")
FOR_UPDATE = either("", "FOR UPDATE")


def bytes_in(text: str) -> str:
    return either(f"length(CAST({text} AS blob))", f"octet_length({text})")


def rows_in(select: str) -> str:
    """A condition for the rows whose `ROW` a query gives. The query runs exactly once."""
    return f"{ROW} {among_few(select)}"


def param(name: str) -> ColumnElement[Any]:
    """A parameter of an expression. Constants are written into its text, for partial indexes."""
    return literal_column(f":{name}")


def params(table: type[SQLModel]) -> dict[str, ColumnElement[Any]]:
    return {name: param(name) for name in table.model_fields}


def equal(table: type[SQLModel], *names: str) -> list[ColumnElement[bool]]:
    """Each of these columns equals the parameter of its name."""
    return [getattr(table, name) == param(name) for name in names]


def is_in(column: object, parameter: str) -> ColumnElement[bool]:
    """`among`, for an expression."""
    return col(column).op("", return_type=Boolean)(literal_column(among(parameter)))


def columns(table: type[SQLModel], record: type[NamedTuple]) -> list[ColumnElement[Any]]:
    return [getattr(table, name) for name in record._fields]


def upsert(table: type[SQLModel], *changing: str) -> Statement:
    """Inserts a row, or changes these columns of the one that has its key: by default, all."""
    key, new = [column.name for column in inspect(table).primary_key], params(table)
    changes = {name: new[name] for name in changing or new if name not in key}
    return insert(table).values(new).on_conflict_do_update(index_elements=key, set_=changes)


def bind(sql: Statement, parameters: dict[str, Any], postgres: bool) -> tuple[str, dict[str, Any]]:
    """The statement in one dialect, with lists and batches as `among` and `batch` read them."""
    rows = parameters.pop("batch", None)
    if not postgres:
        for name, value in parameters.items():
            if type(value) is list:
                parameters[name] = to_json(value).decode()
    varying = _bind_batch(rows, parameters, postgres) if rows else ()
    return _for_dialect(sql, postgres, varying), parameters


def _bind_batch(rows: list[Any], parameters: dict[str, Any], postgres: bool) -> tuple[int, ...]:
    """Returns the columns that it passes row by row. That is dear, so a constant goes only once."""
    parameters.update(zip(_BATCH, rows[0], strict=False))
    if len(rows) == 1:
        if not postgres:
            parameters["batch"] = "[0]"
        return ()
    columns = list(zip(*rows, strict=True))
    # The first always counts as varying, since it gives the table its rows.
    varying = 0, *[i for i, c in enumerate(columns) if i and c.count(c[0]) < len(c)]
    if postgres:
        parameters.update({_BATCH[i]: list(columns[i]) for i in varying})
    else:
        parameters["batch"] = to_json(
            list(zip(*[columns[i] for i in varying], strict=True))
        ).decode()
    return varying


@functools.lru_cache(maxsize=1024)
def _for_dialect(sql: Statement, postgres: bool, varying: tuple[int, ...]) -> str:
    if not isinstance(sql, str):  # SQLite reads what this dialect writes, upserts included
        dialect = PGDialect(paramstyle="named")  # type: ignore[no-untyped-call]
        sql = str(sql.compile(dialect=dialect, compile_kwargs={"literal_binds": True}))
    while _ALTERNATIVES.search(sql):
        sql = _ALTERNATIVES.sub(r"\2" if postgres else r"\1", sql)
    if postgres:
        return _with_arrays(sql, varying)
    for place, column in enumerate(varying):
        sql = sql.replace(f":batch_{column} AS", f"json_extract(value, '$[{place}]') AS")
    return sql


def _with_arrays(sql: str, varying: tuple[int, ...]) -> str:
    if not varying:  # the OFFSET keeps the row's values from the planner, as an array would
        return sql.replace(f" FROM {_UNNEST}", " OFFSET 0")
    kinds, arrays = dict(re.findall(r"CAST\(:batch_(\d+) AS (\w+)\)", sql)), []
    for column in varying:
        kind = kinds[str(column)]
        sql = sql.replace(f"CAST(:batch_{column} AS {kind})", f"column_{column}")
        arrays.append(f"CAST(:batch_{column} AS {kind}[])")
    names = ", ".join(f"column_{column}" for column in varying)
    return sql.replace(_UNNEST, f"unnest({', '.join(arrays)}) batch({names})")
