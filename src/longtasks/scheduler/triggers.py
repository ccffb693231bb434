"""When a job is due."""

from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

from ..model import cron
from ..model.jobs import Timing
from ..plumbing.durations import seconds

_INSTANT = 2e-6
_END_OF_TIME = 32503680000  # the year 3000


def anchor_of(timing: Timing, now: float) -> float:
    """Where a schedule that is saved now counts from."""
    if isinstance(timing.start_at, datetime):
        return timing.start_at.timestamp()
    return round(now + seconds(timing.start_at or 0), 6)


def _cron_times(line: str, zone: ZoneInfo, moment: float) -> Iterator[float]:
    """In order, from about the moment. As on Debian, a line with a wildcard minute or hour follows
    the clock through its changes, and any other fires once for each time that it names.

    cronsim is given no zone: with one, it loses and invents times around some changes.
    """
    wildcard = any(field.startswith("*") for field in line.split()[:2])
    local = datetime.fromtimestamp(moment, zone)
    about_to_repeat = timedelta(seconds=round(local.replace(fold=1).timestamp() - moment))
    repeats: deque[float] = deque()

    def passes(wall: datetime) -> list[float]:
        """Equal for most times, rising for a repeated one, and falling for a skipped one."""
        return [wall.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1)]

    for wall in CronSim(line, local.replace(tzinfo=None) - about_to_repeat):
        first, second = passes(wall)
        while first > second and not wildcard:
            wall += timedelta(minutes=1)
            first, second = passes(wall)
        while repeats and repeats[0] < first:
            yield repeats.popleft()
        if first <= second:
            yield first
        if first < second and wildcard:
            repeats.append(second)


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
            if due > moment:  # a change of the clocks can bring two times together
                yield (moment := due)

    def _cron(self, moment: float) -> Iterator[float]:
        line = self._timing.cron or ""
        moment = max(moment, self._anchor - _INSTANT)
        times = _cron_times(cron.expression(line), self._timing.zone, moment)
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
        if end := self._timing.end_at:
            until = min(until, end.timestamp())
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
        line = cron.expression(timing.cron)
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
