"""What stands between a queued task and a worker: pauses, limits and rates."""

import json
from collections import Counter
from typing import NamedTuple

from ..limits import Rate
from .claim import HELD, IN_TURN, QUEUED, WANTED, Wanted, types_with
from .sql import (
    GATES_LOCK,
    PARKED,
    READY,
    ROW,
    SKIP_LOCKED,
    Turn,
    among,
    batch,
    first_of_each,
    rows_in,
)

LANES_AT_ONCE = 200

_SET = """
INSERT INTO longtasks_gates (name, value) VALUES (:name, :value)
ON CONFLICT (name) DO UPDATE SET value = excluded.value
"""


def pause_gate(queue: str) -> str:
    return f"pause:{queue}"


async def set_paused(turn: Turn, queue: str, paused: bool) -> None:
    if paused:
        await turn.rows(_SET, name=pause_gate(queue), value=queue)
    else:
        await turn.rows("DELETE FROM longtasks_gates WHERE name = :name", name=pause_gate(queue))
    turn.news.add("work")


async def paused_queues(turn: Turn) -> list[str]:
    sql = "SELECT value FROM longtasks_gates WHERE name LIKE :like"
    return [queue for (queue,) in await turn.rows(sql, like=pause_gate("%"))]


_WAITING = types_with(READY)
_RUNNING = f"""
SELECT name, lane, count(*) FROM longtasks_tasks WHERE {HELD} AND name {among("names")}
GROUP BY name, lane
UNION ALL SELECT name, lane, 1 FROM longtasks_strays WHERE name {among("names")}
"""


async def waiting(turn: Turn, wanted: Wanted) -> list[str]:
    """The types that have a task ready."""
    return [name for (name,) in await turn.rows(_WAITING, batch=wanted)]


async def running(turn: Turn, names: list[str]) -> list[tuple[str, str | None, int]]:
    return [tuple(row) for row in await turn.rows(_RUNNING, names=names)]


class Candidate(NamedTuple):
    id: str
    name: str
    priority: int
    lane: str | None
    crashes: int


_CANDIDATES = f"""
SELECT t.id, t.name, t.priority, t.lane, t.crashes
FROM {WANTED} {first_of_each(f"{QUEUED} AND hold = :hold", IN_TURN, ":most", SKIP_LOCKED)}
"""


async def candidates(turn: Turn, wanted: Wanted, hold: int, most: int) -> list[Candidate]:
    rows = await turn.rows(_CANDIDATES, batch=wanted, hold=hold, most=most) if wanted else []
    return list(map(Candidate._make, rows))


_FRONT = f"""SELECT {ROW} FROM longtasks_tasks
    WHERE status = 'queued' AND name = :name AND hold = {READY}
    ORDER BY {IN_TURN} LIMIT 1000 {SKIP_LOCKED}"""
_PARK = f"""
UPDATE longtasks_tasks SET hold = {PARKED}, lane = coalesce(lane, '')
WHERE {rows_in(_FRONT)} AND coalesce(lane, '') {among("lanes")} AND NOT id {among("admitted")}
RETURNING 1
"""
_FIRST_PARKED = first_of_each(f"hold = {PARKED} AND lane = b.lane", IN_TURN, ":most", SKIP_LOCKED)
_UNPARK = f"""
UPDATE longtasks_tasks SET hold = {READY}
WHERE {rows_in(f"SELECT t.{ROW} FROM {batch('lane text')} {_FIRST_PARKED}")} RETURNING 1
"""
_FIRST_LANE = (
    f"SELECT lane FROM longtasks_tasks WHERE hold = {PARKED} AND {{}} ORDER BY lane LIMIT 1"
)
_PARKED_LANES = f"""
WITH RECURSIVE lanes (found) AS (
    SELECT ({_FIRST_LANE.format("lane >= :start")})
    UNION ALL SELECT ({_FIRST_LANE.format("lane > found")}) FROM lanes WHERE found IS NOT NULL
) SELECT found FROM lanes WHERE found IS NOT NULL LIMIT {LANES_AT_ONCE}
"""


async def park(turn: Turn, name: str, lanes: list[str], admitted: list[str]) -> bool:
    """Moves tasks of full lanes from the front of a type's line, out of every claim's way."""
    return bool(await turn.rows(_PARK, name=name, lanes=lanes, admitted=admitted))


async def unpark(turn: Turn) -> None:
    """Lets a parked task back into line for each place that this turn has freed."""
    freed, turn.freed = Counter(turn.freed), []
    if freed:
        await turn.lock(GATES_LOCK)  # or a rival could park behind the task that we just ended
    for most in set(freed.values()):
        lanes = [(lane,) for lane, count in freed.items() if count == most]
        if await turn.rows(_UNPARK, batch=lanes, most=most):
            turn.news.add("work")


async def parked_lanes(turn: Turn, start: str) -> list[str]:
    return [lane for (lane,) in await turn.rows(_PARKED_LANES, start=start)]


async def retry_lanes(turn: Turn, lanes: list[str]) -> None:
    """Offers each lane's first task again, in case a place was missed or a limit was raised."""
    turn.freed += lanes


class RateLog:
    """The starts within a rate's last period, as [time, count] in at most 100 groups.

    A token bucket would allow twice the rate in some periods; this never allows more than it.
    """

    def __init__(
        self, name: str, rate: Rate, starts: list[list[float]], now: float, margin: float
    ) -> None:
        self._name, self._rate, self._now = name, rate, now
        self._period = rate.period + min(rate.period / 20, margin)
        self._starts = [start for start in starts if start[0] > now - self._period]
        self.left = rate.count - int(sum(count for _, count in self._starts))

    @classmethod
    async def read(cls, turn: Turn, name: str, rate: Rate, margin: float) -> "RateLog":
        """The margin, in seconds, covers the time from a claim to the start of the task's code."""
        sql = "SELECT value FROM longtasks_gates WHERE name = :name"
        rows = await turn.rows(sql, name=f"rate:{name}")
        return cls(name, rate, json.loads(rows[0][0]) if rows else [], turn.now, margin)

    @property
    def opens_at(self) -> float:
        return (self._starts[0][0] if self._starts else self._now) + self._period

    async def add(self, turn: Turn, count: float) -> None:
        grain = self._period / 100
        if self._starts and self._starts[-1][0] // grain == turn.now // grain:
            count += self._starts.pop()[1]
        self._starts.append([turn.now, count])
        await turn.rows(_SET, name=f"rate:{self._name}", value=json.dumps(self._starts))
