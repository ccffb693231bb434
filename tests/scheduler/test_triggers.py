"""When jobs are due."""

import calendar
import functools
import itertools
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longtasks import LongTasks
from longtasks.model.jobs import Timing
from longtasks.scheduler.triggers import Trigger, in_words

from .conftest import seeded, stamp

CASES = json.loads(Path(__file__).with_name("cron.json").read_text())
HOUR, DAY, YEAR = 3600, 86400, int(stamp("2024-01-01T00:00Z"))
ZONES = sorted(available_timezones() - {"localtime"})
# Half an hour, two hours, at midnight, at odd minutes, and back in winter.
ODD = ["Australia/Lord_Howe", "Antarctica/Troll", "America/Havana", "America/Santiago"]
ODD += ["Pacific/Chatham", "Europe/Dublin", "America/Nuuk", "America/New_York"]
zones = st.sampled_from(ODD) | st.sampled_from(ZONES)


async def preview(**fields):
    times = await LongTasks().jobs.preview(**fields)
    return [time.isoformat().replace("+00:00", "Z") for time in times]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["case"])
async def test_cron_as_debian_runs_it(case):
    fields = {name: case[name] for name in ("cron", "timezone", "after")}
    assert await preview(**fields, count=len(case["times"])) == case["times"]


@pytest.mark.parametrize(
    ("every", "start", "times"),
    [
        ("P1M", "2027-01-31T09:00-05:00", ["2027-02-28T14", "2027-03-31T13", "2027-04-30T13"]),
        ("P1Y", "2028-02-29T09:00-05:00", ["2029-02-28T14", "2030-02-28T14"]),
        ("P1Y1D", "2027-06-01T09:00-04:00", ["2028-06-02T13", "2029-06-03T13"]),
        ("1d", "2027-03-13T09:00-05:00", ["2027-03-14T13", "2027-03-15T13"]),
        ("24h", "2027-03-13T09:00-05:00", ["2027-03-14T14", "2027-03-15T14"]),
        ("1d", "2027-03-13T02:00-05:00", ["2027-03-14T07", "2027-03-15T06"]),
        ("1d", "2027-11-06T01:00-04:00", ["2027-11-07T05", "2027-11-08T06"]),
        ("1h", "2027-11-07T00:00-04:00", ["2027-11-07T05", "2027-11-07T06", "2027-11-07T07"]),
    ],
)
async def test_days_follow_the_calendar_and_hours_the_clock(every, start, times):
    found = await preview(
        every=every, timezone="America/New_York", start_at=start, after=start, count=len(times)
    )
    assert found == [f"{time}:00:00Z" for time in times]


async def test_start_and_end_are_both_included():
    bounds = {"start_at": "2027-01-05T00:00Z", "end_at": "2027-01-06T00:00Z"}
    for schedule in {"every": "1d"}, {"cron": "@daily"}:
        found = await preview(**schedule, **bounds, after="2027-01-01T00:00Z")
        assert found == ["2027-01-05T00:00:00Z", "2027-01-06T00:00:00Z"]


@functools.cache
def changes(name):
    """The day before each change of the zone's clocks in a year."""
    offset = [
        datetime.fromtimestamp(YEAR + d * DAY, ZoneInfo(name)).utcoffset() for d in range(366)
    ]
    return [YEAR + d * DAY for d in range(365) if offset[d] != offset[d + 1]] or [YEAR]


def field(top):
    """A cron field, and the values that it stands for."""
    values = st.sampled_from([0, 1, 2, 3, 15, 23, 30, 45, 59]).filter(lambda n: n < top)
    listed = st.sets(values, min_size=1, max_size=3)
    stepped = st.sampled_from([1, 2, 7, 20]).map(lambda n: (f"*/{n}", set(range(0, top, n))))
    return listed.map(lambda s: (",".join(map(str, sorted(s))), s)) | stepped


def daemon(matches, wildcard, zone, start, end):
    """What a daemon does that wakes each minute and reads the clock on the wall."""
    minute, furthest = timedelta(minutes=1), None
    for moment in range(start - 3 * HOUR, end, 60):
        wall = datetime.fromtimestamp(moment, zone).replace(tzinfo=None)
        furthest = furthest or wall
        unseen = [furthest + minute * (n + 1) for n in range((wall - furthest) // minute)]
        furthest = max(furthest, wall)
        if moment > start and any(map(matches, [wall] if wildcard else unseen)):
            yield moment


@seeded(150)
@given(zones, st.integers(0, 3), field(60), field(24), st.booleans(), st.integers(0, 2 * DAY))
def test_cron_loses_and_doubles_no_time_in_any_zone(name, nth, minutes, hours, sundays, later):
    start = changes(name)[nth % len(changes(name))] - DAY // 2
    end, zone = start + 2 * DAY, ZoneInfo(name)
    line = f"{minutes[0]} {hours[0]} * * {'0' if sundays else '*'}"

    def matches(wall):
        on_day = not sundays or wall.isoweekday() == 7
        return on_day and wall.minute in minutes[1] and wall.hour in hours[1]

    expected = list(daemon(matches, "*" in minutes[0] + hours[0], zone, start, end))
    timing = Timing(cron=line, timezone=name)
    trigger = Trigger(timing, 0)
    assert list(itertools.takewhile(lambda at: at < end, trigger.times_after(start))) == expected
    # Asked afresh each time, as after a restart.
    assert [trigger.after(at) for at in expected[:-1]] == expected[1:]
    if rest := [at for at in expected if at > start + later]:
        assert trigger.after(start + later + 0.5) == rest[0]
    assert name in in_words(timing)


@seeded(200)
@given(
    zones,
    st.sampled_from(["10ms", "0.3", "7m", "24h", "1d", "1d12h", "1w", "P1M", "P1Y1D", "P1MT1S"]),
    st.floats(YEAR, YEAR + 365 * DAY).map(lambda at: round(at, 6)),
    st.integers(0, 40),
    st.floats(0, 0.99),
)
def test_an_interval_gives_the_same_times_wherever_it_is_asked(name, every, anchor, nth, part):
    trigger = Trigger(Timing(every=every, timezone=name, start_at="0s"), anchor)
    times = [trigger.first(), *itertools.islice(trigger.times_after(anchor), nth + 1)]
    assert times[0] == anchor
    assert times == sorted(set(times))
    moment = times[-2] + part * (times[-1] - times[-2])
    assert trigger.after(times[-2]) == trigger.after(moment) == times[-1] > moment
    assert trigger.latest(anchor, moment, 7) == times[:-1][-7:]


@seeded(100)
@given(zones, st.integers(1, 31), st.integers(1, 14))
def test_months_keep_their_day_and_hour(name, day, months):
    zone = ZoneInfo(name)
    anchor = datetime(2027, 1, day, 12, tzinfo=zone).timestamp()
    times = Trigger(Timing(every=f"P{months}M", timezone=name), anchor).times_after(anchor)
    for count, due in enumerate(itertools.islice(times, 12), 1):
        year, month = divmod(2027 * 12 + count * months, 12)
        last = calendar.monthrange(year, month + 1)[1]
        expected = datetime(year, month + 1, min(day, last), 12, tzinfo=zone)
        assert datetime.fromtimestamp(due, UTC) == expected


@pytest.mark.parametrize("end_at", [None, "2024-01-31T00:00Z"])
def test_a_month_of_downtime_is_not_walked_through(end_at):
    class Counting(Trigger):
        steps = 0

        def times_after(self, moment):
            for due in super().times_after(moment):
                self.steps += 1
                assert self.steps < 100
                yield due

    trigger = Counting(Timing(every="1s", end_at=end_at), YEAR)
    last = YEAR + (30 if end_at else 60) * DAY
    assert trigger.latest(YEAR + 1, YEAR + 60 * DAY + 0.5, 2) == [last - 1, last]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"every": "1h"}, "Every hour"),
        ({"every": 90}, "Every 1 minute and 30 seconds"),
        ({"every": "P1Y1D"}, "Every 1 year and 1 day"),
        ({"cron": "@daily", "timezone": "Europe/Prague"}, "At 00:00 every day (Europe/Prague)"),
    ],
)
def test_a_schedule_in_words(fields, words):
    assert in_words(Timing(**fields)) == words
