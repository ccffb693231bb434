"""Figures about attempts, in a form that can be added up and whose size has a bound."""

import bisect
from collections import Counter
from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple, Self, TypeVar

from pydantic import BaseModel, Field

from .causes import Cause, cause_of
from .endings import Ending
from .records import Claim
from .states import FAILURES, Outcome

Key = TypeVar("Key")

# Each is at most 14% above the one before, from 0.1 ms to ten days. Stored counts name their
# bucket by its place in this list, so it must never change.
_DECADE = "1 1.12 1.25 1.4 1.6 1.8 2 2.24 2.5 2.8 3.15 3.55 4 4.5 5 5.6 6.3 7.1 8 9"
BOUNDS = [float(f"{digits}e{power}") for power in range(-4, 6) for digits in _DECADE.split()]


class Period(NamedTuple):
    span: int  # seconds in a point
    points: int

    def start(self, now: float) -> int:
        return (int(now // self.span) - self.points + 1) * self.span


PERIODS = {
    "hour": Period(60, 60),
    "day": Period(1800, 48),
    "week": Period(3 * 3600, 56),
    "month": Period(12 * 3600, 60),
}
ALL_TIME = 0  # in place of a span


class Failure(NamedTuple):
    task_id: str
    cause: Cause
    serious: bool  # it is final or not the task's first, and so counts towards an alert


# A type's name, the outcome, the time, and the seconds of running and in the queue. It is a plain
# tuple, since every task makes one; and it has no claim or ending, which hold large values.
Ended = tuple[str, Outcome, float, float | None, float | None, Failure | None]


def ended(claim: Claim, ending: Ending, began: float, now: float) -> Ended:
    # After an interruption a task keeps its due time, which then includes its earlier run.
    fresh = claim.attempt <= claim.failures + 1 or claim.woken
    queued = began - claim.due_since if fresh else None
    failure = failure_of(claim, ending) if ending.error else None
    return claim.name, ending.outcome, now, now - began, queued, failure


def failure_of(claim: Claim, ending: Ending) -> Failure | None:
    """None for what a deploy causes and then mends."""
    final, failed = ending.again_at is None, ending.outcome in FAILURES
    if not (ending.error and (final or failed or ending.crashed)):
        return None
    # A job has alerts of its own.
    serious = (failed or ending.crashed) and not claim.scheduled_for
    return Failure(claim.id, cause_of(ending.error), serious and (final or claim.failures > 0))


class Histogram(BaseModel):
    counts: dict[int, int] = Field(default_factory=dict)
    sum: float = 0
    max: float = 0

    @classmethod
    def of(cls, measured: Sequence[float | None]) -> Self:
        seconds, counts, below = sorted([one for one in measured if one is not None]), {}, 0
        while below < len(seconds):
            bucket = bisect.bisect_left(BOUNDS, seconds[below])
            upto = bisect.bisect(seconds, BOUNDS[bucket]) if BOUNDS[bucket:] else len(seconds)
            counts[bucket], below = upto - below, upto
        seconds = seconds[bisect.bisect(seconds, 0) :]  # a clock may have stepped back
        return cls(counts=counts, sum=sum(seconds), max=seconds[-1] if seconds else 0)

    def add(self, other: Self) -> None:
        _add_counts(self.counts, other.counts)
        self.sum += other.sum
        self.max = max(self.max, other.max)

    def up_to(self, seconds: float) -> int:
        """How many took at most this long. It must be one of the bounds, or beyond them."""
        last = bisect.bisect_left(BOUNDS, seconds)
        return sum(count for bucket, count in self.counts.items() if bucket <= last)

    def quantile(self, share: float) -> float:
        """The middle of its bucket, which is within 7% of the truth."""
        total, seen = sum(self.counts.values()), 0
        for bucket, count in sorted(self.counts.items()):
            seen += count
            if seen >= share * total and bucket < len(BOUNDS):
                middle = (BOUNDS[bucket - 1] + BOUNDS[bucket]) / 2 if bucket else 0
                return min(middle, self.max)
        return self.max


def _add_counts(counts: dict[Key, int], more: dict[Key, int]) -> None:
    for key, count in more.items():
        counts[key] = counts.get(key, 0) + count


class Figures(BaseModel):
    """Of one type, over some time."""

    outcomes: dict[str, int] = Field(default_factory=dict)
    running: Histogram = Field(default_factory=Histogram)
    queued: Histogram = Field(default_factory=Histogram)
    last_at: float = 0  # of any ending
    serious: int = 0  # failures
    first_serious_at: float | None = None
    successes_since: int = 0  # since the last serious failure

    @classmethod
    def of(cls, ended: Sequence[Ended]) -> Self:
        """From endings in the order in which they came."""
        # Not `zip(*ended)`, whose iterator for each ending would set the collector off.
        outcomes, running, queued, failures = (
            list(map(itemgetter(column), ended)) for column in (1, 3, 4, 5)
        )
        counts = Counter[str](outcomes)
        del counts[Outcome.WAITING]  # that attempt goes on
        serious = [i for i, failure in enumerate(failures) if failure and failure.serious]
        return cls(
            outcomes=counts,
            running=Histogram.of(running),
            queued=Histogram.of(queued),
            last_at=ended[-1][2],
            serious=len(serious),
            first_serious_at=ended[serious[0]][2] if serious else None,
            successes_since=outcomes[serious[-1] if serious else 0 :].count(Outcome.SUCCEEDED),
        )

    def add(self, later: Self) -> Self:
        _add_counts(self.outcomes, later.outcomes)
        self.running.add(later.running)
        self.queued.add(later.queued)
        self.last_at = max(self.last_at, later.last_at)
        self.serious += later.serious
        self.first_serious_at = self.first_serious_at or later.first_serious_at
        self.successes_since = later.successes_since + (not later.serious) * self.successes_since
        return self
