"""Finding the queued tasks that admission chooses among. No statement reads a whole backlog."""

from typing import NamedTuple

from ..model.records import Candidate
from ..model.states import Blocked
from .conditions import QUEUED, STATUS, WANTED, WantedType, first_of_each, next_in_line
from .engine.sql import SKIP_LOCKED, among, batch
from .engine.turn import Turn

FIELDS = ", ".join(f"t.{name}" for name in Candidate._fields)
BEFORE_ALL = "~"  # parties are read in descending order
_READY = f"status = {QUEUED} AND blocked = {Blocked.NO}"


class Front(NamedTuple):
    """A type that is not paused, and has tasks in sight."""

    name: str
    changes: str | None
    priority: int
    party: str  # the first at that priority; if it is empty, there is no other
    lowest_priority: int


_FRONTS = f"""SELECT b.name, (SELECT changes FROM longtasks_task_types WHERE name = b.name),
    t.priority, t.party, (
    SELECT priority FROM longtasks_tasks WHERE {_READY} AND name = b.name ORDER BY priority LIMIT 1
) FROM {next_in_line(Blocked.NO, "1")}"""


async def fronts(turn: Turn, wanted: list[WantedType]) -> list[Front]:
    return await turn.records(Front, _FRONTS, batch=wanted) if wanted else []


def _next_party(name: str, after: str) -> str:
    return f"""(SELECT party FROM longtasks_tasks WHERE {_READY} AND name = {name}
        AND priority = :priority AND party < {after} ORDER BY party DESC LIMIT 1)"""


# It jumps from party to party through the index.
_PARTIES = f"""
WITH RECURSIVE found (type, who, number) AS (
    SELECT b.name, {_next_party("b.name", ":after")}, 1 FROM {batch("name text")}
    UNION ALL SELECT type, {_next_party("type", "who")}, number + 1 FROM found
    WHERE who <> '' AND number < :most
) SELECT type, who, number = :most FROM found WHERE who IS NOT NULL
"""


async def parties(
    turn: Turn, names: list[str], priority: int, after: str, most: int
) -> tuple[list[tuple[str, str]], str | None]:
    """Each type and party that has tasks, for a range of parties; and its end, if more follow."""
    types = [(name,) for name in names]
    rows = await turn.rows(_PARTIES, batch=types, priority=priority, after=after, most=most)
    # Beyond the first type that was cut short, a party's oldest task could be among those unseen.
    end = max((party for _, party, cut_short in rows if cut_short), default="")
    return [(name, party) for name, party, _ in rows if party >= end], end or None


_OF_PARTY = f"{_READY} AND name = b.name AND priority = :priority AND party = b.party"
_OLDEST = f"""SELECT {FIELDS} FROM {batch("name text, party text")}
    {first_of_each(_OF_PARTY, "run_at, id", ":most", SKIP_LOCKED)}"""


async def oldest(
    turn: Turn, parties: list[tuple[str, str]], priority: int, most: int
) -> list[Candidate]:
    """The first tasks of each type and party."""
    if not parties:
        return []
    return await turn.records(Candidate, _OLDEST, batch=parties, priority=priority, most=most)


_SUSPECTS = f"""SELECT t.strikes, t.crashes, {FIELDS}
    FROM {next_in_line(Blocked.CRASHED, "200", SKIP_LOCKED, "*")}
    ORDER BY 1 DESC, 2, t.run_at, t.id"""


async def suspects(turn: Turn, wanted: list[WantedType]) -> dict[Candidate, tuple[int, int]]:
    """Each with its strikes and crashes, in the order of their trials."""
    rows = await turn.rows(_SUSPECTS, batch=wanted)
    return {Candidate(*fields): (strikes, crashes) for strikes, crashes, *fields in rows}


_THESE = f"""SELECT {FIELDS} FROM longtasks_tasks t WHERE id {among("ids")}
    AND {STATUS} = {QUEUED} AND blocked + 0 <= {Blocked.KEY}
    AND name || '' IN (SELECT name FROM {WANTED}) {SKIP_LOCKED}"""


async def these(turn: Turn, wanted: list[WantedType], ids: list[str]) -> list[Candidate]:
    """Those that are queued, wherever they stand in line."""
    return await turn.records(Candidate, _THESE, batch=wanted, ids=ids)
