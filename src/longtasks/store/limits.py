"""The places that are taken under limits and rates, across workers."""

import itertools
import json
from collections.abc import Iterable
from typing import NamedTuple

from sqlmodel import select

from ..model.rules import RATE, Rule
from .conditions import CLAIMED
from .engine.sql import SKIP_LOCKED, among, batch, is_in
from .engine.turn import Topic, Turn
from .tables import RateLogs


class Taken(NamedTuple):
    task_id: str
    name: str
    limit_key: str | None
    abandoned: bool


_TAKEN = f"""
SELECT id, name, limit_key, false FROM longtasks_tasks WHERE {CLAIMED} AND name {among("names")}
UNION ALL SELECT task_id, name, limit_key, true FROM longtasks_abandoned_attempts
WHERE name {among("names")}
"""


async def taken(turn: Turn, names: list[str]) -> list[Taken]:
    """The code of these types that is running, on every worker."""
    return await turn.records(Taken, _TAKEN, names=names)


class RateLog:
    """The starts within a rate's last period, as [time, count] in at most 100 groups.

    A token bucket would allow twice the rate in some periods; this never allows more than it.
    """

    def __init__(
        self, name: str, rule: Rule, starts: list[list[float]], turn: Turn, margin: float
    ) -> None:
        assert rule.rate
        self.name, self._most, self._turn = name, rule.most, turn
        self._period = rule.rate.period + min(rule.rate.period / 20, margin)
        self._memory = max(self._period, rule.memory + margin)
        # A start that lies in the future is from before the clock was set back.
        now, future = turn.now, turn.latest() + max(self._period, 1)
        self._starts = [s for s in starts if s[0] < future and now - s[0] < self._period]
        self._older = [s for s in starts if self._period <= now - s[0] < self._memory]

    @property
    def used(self) -> int:
        return int(sum(count for _, count in self._starts))

    @property
    def opens_at(self) -> float:
        return (self._starts[0][0] if self._starts else self._turn.now) + self._period

    def add(self, count: float) -> None:
        self._starts = _grouped([*self._starts, [self._turn.latest(), count]], self._period)

    def row(self) -> tuple[str, str, float | None, float | None]:
        starts = json.dumps(_grouped(self._older, self._memory) + self._starts)
        if not self.name.startswith(RATE):
            return self.name, starts, None, None
        expires_at = self._starts[-1][0] + self._memory
        return (
            self.name,
            starts,
            self.opens_at if self.used >= self._most else expires_at,
            expires_at,
        )


def _grouped(starts: list[list[float]], period: float) -> list[list[float]]:
    """A group has the time of its latest start."""
    groups = itertools.groupby(sorted(starts), lambda start: start[0] // (period / 100))
    members = (list(group) for _, group in groups)
    return [[group[-1][0], sum(count for _, count in group)] for group in members]


_STARTS = select(RateLogs.name, RateLogs.starts).where(is_in(RateLogs.name, "names"))
_PUT = f"""
INSERT INTO longtasks_rate_logs (name, starts, due_at, expires_at)
SELECT * FROM {batch("name text, starts text, due_at float, expires_at float")} WHERE true
ON CONFLICT (name) DO UPDATE
SET starts = excluded.starts, due_at = excluded.due_at, expires_at = excluded.expires_at
"""


async def rate_logs(turn: Turn, rates: dict[str, Rule], margin: float) -> dict[str, RateLog]:
    """The margin, in seconds, covers the time from a claim to the start of the task's code."""
    stored = dict(await turn.rows(_STARTS, names=list(rates))) if rates else {}
    return {
        name: RateLog(name, rule, json.loads(stored.get(name, "[]")), turn, margin)
        for name, rule in rates.items()
    }


async def put_rate_logs(turn: Turn, logs: Iterable[RateLog]) -> None:
    if rows := [log.row() for log in logs]:
        await turn.rows(_PUT, batch=rows)
        turn.topics.update(Topic.WORK for _, _, due_at, _ in rows if due_at)


_DUE = f"""SELECT name FROM longtasks_rate_logs WHERE due_at <= :now
    ORDER BY due_at LIMIT 1000 {SKIP_LOCKED}"""
_EXPIRE = f"DELETE FROM longtasks_rate_logs WHERE name {among('names')} AND expires_at + 0 <= :now"
_REOPEN = f"UPDATE longtasks_rate_logs SET due_at = expires_at WHERE name {among('names')}"


async def reopen_rates(turn: Turn) -> None:
    """Frees a place of each key whose rate has room again, and deletes logs that are spent."""
    if keys := await turn.column(_DUE, now=turn.now):
        await turn.rows(_EXPIRE, names=keys, now=turn.now)
        await turn.rows(_REOPEN, names=keys)
        turn.freed += keys
