"""Pieces of SQL about tasks that several batched statements share."""

from typing import NamedTuple

from ..model.records import Claim
from ..model.states import UNFINISHED, Blocked, Status
from .engine.sql import among, among_few, batch, either

SCHEDULED, QUEUED = f"'{Status.SCHEDULED}'", f"'{Status.QUEUED}'"
RUNNING, WAITING = f"'{Status.RUNNING}'", f"'{Status.WAITING}'"
SUCCEEDED, FAILED = f"'{Status.SUCCEEDED}'", f"'{Status.FAILED}'"
CANCELED = f"'{Status.CANCELED}'"

# The status, for a statement that finds its rows another way, such as by id. With a plain
# comparison, a planner may scan an index of statuses instead, which reads every task that has that
# status. The empty concatenation hides the column from the planner.
STATUS = "t.status || ''"
# True of every task. It is the condition of the index by name, status and id, so it lets a
# statement use that index.
LISTED = "name <> ''"
# Tasks that a worker has claimed, which leaves out a parent that only waits for its children. The
# counts have every type's name, so each type's running tasks are found through the index above.
CLAIMED = f"""{LISTED} AND name IN (SELECT name FROM longtasks_counts WHERE status = {RUNNING})
    AND status = {RUNNING} AND pending_status IS NULL"""
# The fence. Task `t` is still under the claim that `b` names, so a stale worker changes nothing.
UNDER_CLAIM = f"""t.id = b.id AND t.claims = b.claim AND {STATUS} = {RUNNING}
    AND t.pending_status IS NULL"""
IS_UNFINISHED = f"status IN {tuple(map(str, UNFINISHED))}"
START_ORDER = "priority DESC, run_at, id"  # among the tasks of one party
# The order of the index of queued tasks. Those with no owner and no job are last in a priority.
QUEUE_ORDER = "priority DESC, party DESC, run_at, id"
NOT_STALE = "(stale_at IS NULL OR stale_at > :now)"
EXISTING = f"SELECT id FROM longtasks_tasks WHERE id {among('ids')}"


class WantedType(NamedTuple):
    name: str
    queue: str


# The table `b` of a worker's types that are not paused, from a batch of `WantedType`. The OFFSET
# keeps PostgreSQL from asking again for each of their tasks.
WANTED = f"""(SELECT b.name FROM {batch("name text, queue text")}
    WHERE NOT b.queue {among_few("SELECT name FROM longtasks_paused_queues")}
    AND NOT b.name {among_few("SELECT name FROM longtasks_task_types WHERE paused")}
    {either("", "OFFSET 0")}) b"""


def first_of_each(where: str, order: str, limit: str, lock: str = "", columns: str = "*") -> str:
    """Follows a table `b`: joins to each of its rows the first matching tasks, as `t`."""
    rest = f"FROM longtasks_tasks WHERE {where} ORDER BY {order} LIMIT {limit}"
    return either(
        f"CROSS JOIN longtasks_tasks t ON t.rowid IN (SELECT rowid {rest})",
        f"CROSS JOIN LATERAL (SELECT ctid, {columns} {rest} {lock}) t",
    )


def next_in_line(
    blocked: Blocked | str,
    limit: str,
    lock: str = "",
    columns: str = "priority, party",
    types: str = WANTED,
) -> str:
    """A FROM clause with the first queued tasks of each wanted type, as `t`.

    PostgreSQL prepares every one of the `columns` in each run, even those that are not used.
    """
    where = f"status = {QUEUED} AND name = b.name AND blocked = {blocked}"
    return f"{types} {first_of_each(where, QUEUE_ORDER, limit, lock, columns)}"


def types_with(blocked: Blocked) -> str:
    # Not EXISTS, which PostgreSQL may turn into a join that reads a type's whole line.
    return f"SELECT b.name FROM {next_in_line(blocked, '1')}"


# These two match a column by a range, and keep it in the ORDER BY. Given a plain "=", PostgreSQL
# may walk the primary key instead, which reads the whole table when few rows match.


def newest_with(column: str, value: str, before: str = ":before") -> tuple[str, str]:
    """A condition and an order."""
    where = f"{column} >= {value} AND ({column}, id) < ({value}, {before})"
    return where, f"{column} DESC, id DESC"


def oldest_with(column: str, value: str) -> tuple[str, str]:
    return f"{column} BETWEEN {value} AND {value}", f"{column}, id"


def claim_columns(*, args: bool = True) -> str:
    """The fields of a `Claim`. Checkpoints and output are read apart: few tasks have any."""
    computed = {
        "number": "claims",
        "attempt": "attempts",
        "due_since": "coalesce(refused_since, run_at)",
        # In RETURNING, SQLite 3.40 answers IS NOT NULL by the first column's constraint.
        "woken": "coalesce(waits, '') <> ''",
        "args": "args" if args else "''",
    }
    fields = (name for name in Claim._fields if name not in Claim._field_defaults)
    return ", ".join(computed.get(name, name) for name in fields)
