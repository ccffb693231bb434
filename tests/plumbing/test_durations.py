"""Durations and times as people type them."""

from datetime import UTC, datetime, timedelta

import pytest
from dateutil.relativedelta import relativedelta
from pydantic import TypeAdapter, ValidationError

from longtasks import InvalidInput
from longtasks.plumbing.durations import Interval, Time, seconds

DAY = 86400


@pytest.mark.parametrize(
    ("expected", "forms"),
    [
        (0, [0, "0", "0s", "PT0S", timedelta()]),
        (0.5, [0.5, "0.5", ".5s", "500ms", "500 milliseconds", "PT0.5S"]),
        (90, [90, "90", "90s", " 90 s\r\n", "1m30s", "1.5m", "1 min, 30 secs", timedelta(0, 90)]),
        (900, ["15m", "15 minutes", "15 Minutes", "15\N{NO-BREAK SPACE}min", "PT15M", "pt15m"]),
        (3600, ["1h", "an hour", "1 hr"]),
        (5400, ["1h30m", "1h 30m", "1H30M", "1 hour and 30 minutes", "PT1H30M"]),
        (7 * DAY, ["7d", "7 days", "1w", "a week", "P7D", "P1W", "P6DT24H"]),
        (45 * DAY, ["1mo15d", "1 month 15 days", "P1M15D"]),
        (375 * DAY, ["1yr10d", "1y10d", "P1Y10D"]),
    ],
)
def test_each_form_of_a_duration(expected, forms):
    assert [seconds(form) for form in forms] == [expected] * len(forms)


@pytest.mark.parametrize(
    "value",
    [
        *["", " ", "soon", "m", "P", "PT", "P1H", "5 parsecs", "1h30", "5m 1h", "5m5m", "am"],
        *["-5s", "|5m", "1.2.3s", "1,5h", "1,000", "02:30", "nan", "inf", "101 years", "5m\0"],
        *[-1, float("nan"), float("inf"), 10**12, timedelta(seconds=-1), True, None, b"5", [5]],
    ],
    ids=repr,
)
def test_what_is_not_a_duration_is_named_beside_a_remedy(value):
    with pytest.raises(InvalidInput, match=r"not a duration.*'1h30m'") as refusal:
        seconds(value)
    assert str(refusal.value).startswith(repr(value))


def test_a_number_too_large_for_a_float_is_refused():
    with pytest.raises(InvalidInput, match="not a duration"):
        seconds(10**5000)


def test_a_lone_capital_m_is_not_guessed():
    with pytest.raises(InvalidInput, match="'1M' could be minutes or months"):
        seconds("1M")


@pytest.mark.parametrize(
    ("value", "calendar", "clock"),
    [
        ("24h", {}, DAY),
        ("PT24H", {}, DAY),
        (timedelta(days=1), {}, DAY),
        ("1d", {"days": 1}, 0),
        ("1.5d", {"days": 1}, DAY / 2),
        ("2 weeks", {"days": 14}, 0),
        ("P1M", {"months": 1}, 0),
        ("P1MT1M", {"months": 1}, 60),
        ("P1Y1D", {"years": 1, "days": 1}, 0),
        ("a year and a day", {"years": 1, "days": 1}, 0),
    ],
)
def test_an_interval_keeps_the_calendar_and_the_clock_apart(value, calendar, clock):
    assert Interval.parse(value)[:2] == (relativedelta(**calendar), clock)


@pytest.mark.parametrize(
    ("value", "reason"), [(0, "too short"), ("1ms", "too short"), ("1.5 months", "whole ones")]
)
def test_what_is_not_an_interval(value, reason):
    with pytest.raises(InvalidInput, match=reason):
        Interval.parse(value)


def test_a_time_becomes_utc():
    moment = TypeAdapter(Time).validate_python("2027-01-01T09:00+05:30")
    assert (moment, moment.tzinfo) == (datetime(2027, 1, 1, 3, 30, tzinfo=UTC), UTC)


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("2027-01-01T09:00", "no offset"),
        ("2027-01-01", "no offset"),
        (1800000000, "not a time"),
        ("1800000000", "not a time"),
        ("9999-12-31T23:59:59-12:00", "out of range"),
    ],
)
def test_what_is_not_a_time(value, reason):
    with pytest.raises(ValidationError, match=reason):
        TypeAdapter(Time).validate_python(value)
