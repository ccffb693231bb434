"""When a job is due."""

from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime

from cronsim import CronSim

from ..durations import seconds
from ..jobs import CRON_ALIASES, Timing

_INSTANT = 2e-6
_END_OF_TIME = 32503680000  # the year 3000


def anchor_of(timing: Timing, now: float) -> float:
    """Where a schedule that is saved now counts from."""
    if isinstance(timing.start_at, datetime):
        return timing.start_at.timestamp()
    return round(now + seconds(timing.start_at or 0), 6)


class Trigger:
    """A job's due times, as seconds since 1970."""

    def __init__(self, timing: Timing, anchor: float) -> None:
        self._timing, self._anchor = timing, anchor

    def first(self) -> float | None:
        return self.after(self._anchor - _INSTANT)

    def after(self, moment: float) -> float | None:
        return next(self.times_after(moment), None)

    def times_after(self, moment: float) -> Iterator[float]:
        """Strictly later than the moment, and each strictly later than the last."""
        for due in self._cron(moment) if self._timing.cron else self._every(moment):
            if due > _END_OF_TIME or self._timing.unless_ended(due) is None:
                return
            if due > moment:  # in a repeated hour, cron can give a time that has passed
                yield (moment := due)

    def _cron(self, moment: float) -> Iterator[float]:
        line = self._timing.cron or ""
        moment = max(moment, self._anchor - _INSTANT)
        start = datetime.fromtimestamp(moment, UTC).astimezone(self._timing.zone)
        times = (due.timestamp() for due in CronSim(CRON_ALIASES.get(line.lower(), line), start))
        return (due for due in times if due > moment)

    def _every(self, moment: float) -> Iterator[float]:
        # Always counted from the anchor, so that monthly from 31 January returns to the 31st.
        interval, zone = self._timing.interval, self._timing.zone
        least = 0 if self._timing.start_at is not None else 1
        count = max(least, int((moment - self._anchor) / interval.rough))
        while count > least and interval.after(self._anchor, zone, count) > moment:
            count -= 1  # the estimate takes every month for 30 days
        while True:
            yield interval.after(self._anchor, zone, count)
            count += 1

    def latest(self, since: float, until: float, most: int) -> list[float]:
        """The last due times from `since`, which is one, to `until`.

        It looks back in widening windows, so that a month of downtime costs no more than an hour.
        """
        window = 1.0
        while True:
            start = max(since, until - window)
            found = deque([since] if start == since else [], maxlen=most)
            for due in self.times_after(start):
                if due > until:
                    break
                found.append(due)
            if len(found) == most or start == since:
                return list(found)
            window *= 4


def in_words(timing: Timing) -> str:
    if timing.cron:
        line = CRON_ALIASES.get(timing.cron.lower(), timing.cron)
        return f"{CronSim(line, datetime.now(UTC)).explain()} ({timing.timezone})"
    calendar, rest = timing.interval.calendar, timing.interval.clock
    amounts = {
        "year": calendar.years,
        "month": calendar.months,
        "day": calendar.days,
        "hour": calendar.hours + rest // 3600,
        "minute": calendar.minutes + rest % 3600 // 60,
        "second": round(rest % 60, 3),
    }
    parts = [f"{n:g} {unit}{'' if n == 1 else 's'}" for unit, n in amounts.items() if n]
    return f"Every {parts[0].removeprefix('1 ') if len(parts) == 1 else ' and '.join(parts)}"
