"""What admission reads and writes to keep limits and rates across workers."""

import json
from collections import Counter
from typing import NamedTuple

from sqlmodel import col, select

from ..model.limits import Rate
from ..model.states import Blocked
from . import transitions
from .conditions import CLAIMED, WantedType, next_in_line, types_with
from .engine.sql import SKIP_LOCKED, among, param, upsert
from .engine.turn import Lock, Turn
from .tables import RateLogs

KEYS_AT_ONCE = 200
_READY_TYPES = types_with(Blocked.NO)


async def ready_types(turn: Turn, wanted: list[WantedType]) -> list[str]:
    return await turn.column(_READY_TYPES, batch=wanted)


class Taken(NamedTuple):
    name: str
    limit_key: str | None
    places: int


_TAKEN = f"""
SELECT name, limit_key, count(*) FROM longtasks_tasks WHERE {CLAIMED} AND name {among("names")}
GROUP BY name, limit_key
UNION ALL SELECT name, limit_key, 1 FROM longtasks_abandoned_attempts WHERE name {among("names")}
"""


async def taken(turn: Turn, names: list[str]) -> list[Taken]:
    """The places that these types' code fills on every worker."""
    return await turn.records(Taken, _TAKEN, names=names) if names else []


class Candidate(NamedTuple):
    id: str
    name: str
    priority: int
    limit_key: str | None
    crashes: int


_CANDIDATES = f"""SELECT {", ".join(f"t.{name}" for name in Candidate._fields)}
    FROM {next_in_line(":blocked", ":most", SKIP_LOCKED)}"""


async def candidates(
    turn: Turn, wanted: list[WantedType], blocked: Blocked, most: int
) -> list[Candidate]:
    if not wanted:
        return []
    return await turn.records(Candidate, _CANDIDATES, batch=wanted, blocked=int(blocked), most=most)


async def fill_freed_places(turn: Turn) -> None:
    """Lets a blocked task back into line for each place that this turn has freed."""
    freed, turn.freed = Counter(turn.freed), []
    if freed:
        await turn.lock(Lock.LIMITS)  # or a rival could block a task behind the one that just ended
    for most in set(freed.values()):
        await transitions.unblock_by_limit(turn, [k for k, n in freed.items() if n == most], most)


def _first_key(condition: str) -> str:
    return f"""SELECT limit_key FROM longtasks_tasks
        WHERE blocked = {Blocked.LIMIT} AND {condition} ORDER BY limit_key LIMIT 1"""


# It jumps from key to key through the index, so a long line under one key costs nothing.
_FULL_KEYS = f"""
WITH RECURSIVE keys (found) AS (
    SELECT ({_first_key("limit_key >= :start")})
    UNION ALL SELECT ({_first_key("limit_key > found")}) FROM keys WHERE found IS NOT NULL
) SELECT found FROM keys WHERE found IS NOT NULL LIMIT {KEYS_AT_ONCE}
"""


async def full_keys(turn: Turn, start: str) -> list[str]:
    """Some of the limit keys that have blocked tasks, in order from `start`."""
    return await turn.column(_FULL_KEYS, start=start)


async def offer_again(turn: Turn, limit_keys: list[str]) -> None:
    """Lets each key's first task back, in case a place was missed or a limit was raised."""
    turn.freed += limit_keys


_STARTS = select(RateLogs.starts).where(col(RateLogs.name) == param("name"))
_PUT_STARTS = upsert(RateLogs)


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
        starts = json.loads(await turn.value(_STARTS, name=name) or "[]")
        return cls(name, rate, starts, turn.now, margin)

    @property
    def opens_at(self) -> float:
        return (self._starts[0][0] if self._starts else self._now) + self._period

    async def add(self, turn: Turn, count: float) -> None:
        grain = self._period / 100
        if self._starts and self._starts[-1][0] // grain == turn.now // grain:
            count += self._starts.pop()[1]
        self._starts.append([turn.now, count])
        await turn.rows(_PUT_STARTS, name=self._name, starts=json.dumps(self._starts))
