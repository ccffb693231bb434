"""Durations and times as people type them."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, NamedTuple
from zoneinfo import ZoneInfo

import pytimeparse2
from dateutil.relativedelta import relativedelta
from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, WithJsonSchema

from .errors import InvalidInput, show

Duration = float | timedelta | str
LONGEST = 100 * 366 * 86400  # keeps every sum of a time and a duration far from year 9999
DURATION_SCHEMA = WithJsonSchema({"type": ["number", "string"], "examples": ["90s", "1h30m"]})

_ISO = TypeAdapter(timedelta)
_LAST_CALENDAR_UNIT = re.compile(r"(?i).*\d\s*(?:y|yrs?|years?|mo[a-z]*|w[a-z]*|d[a-z]*)(?![a-z])")


def seconds(value: object) -> float:
    """A number of seconds, a timedelta, "1h30m", "15 minutes" or ISO 8601, as seconds."""
    amount: Any = value
    if isinstance(value, str) and len(value) < 100:
        text = value.strip().replace(" and ", " ")
        try:
            iso = text[:1] in ("P", "p")
            amount = _ISO.validate_python(text.upper()) if iso else pytimeparse2.parse(text)
        except ValueError:
            amount = None
    if isinstance(amount, timedelta):
        amount = amount.total_seconds()
    if type(amount) not in (int, float) or not 0 <= amount <= LONGEST:
        raise InvalidInput(
            f"{show(value)} is not a duration between 0 and 100 years. "
            "Use seconds, or text such as '500ms', '90s', '1h30m', '7d' or 'PT15M'."
        )
    return float(amount)


class Interval(NamedTuple):
    """A job's `every`: days and longer units follow the calendar, the rest the clock."""

    calendar: relativedelta
    clock: float
    rough: float

    @classmethod
    def parse(cls, value: object) -> "Interval":
        rough = seconds(value)
        if rough < 0.01:
            raise InvalidInput(f"{show(value)} is too short an interval. Use '10ms' or more.")
        # The parsers turn 24 hours into a day, so each is shown only its half of the text.
        text = value.strip().replace(" and ", " ") if isinstance(value, str) else ""
        if text[:1] in ("P", "p"):
            days = text.upper()[1:].partition("T")[0].replace("M", "mo")
        else:
            days = found[0] if (found := _LAST_CALENDAR_UNIT.match(text)) else ""
        if not days:
            return cls(relativedelta(), rough, rough)
        calendar = pytimeparse2.parse(days, as_timedelta=True)
        if calendar is None:
            raise InvalidInput(f"{show(value)} has part of a month or year. Use whole ones.")
        return cls(calendar, rough - seconds(days), rough)

    def after(self, start: float, zone: ZoneInfo, times: int = 1) -> float:
        if self.calendar and times:
            start = (datetime.fromtimestamp(start, zone) + self.calendar * times).timestamp()
        return round(start + self.clock * times, 6)


def utc(moment: float) -> datetime:
    return datetime.fromtimestamp(moment, UTC)


def _with_offset(moment: datetime) -> datetime:
    if moment.utcoffset() is None:
        raise InvalidInput(f"{moment.isoformat()} has no offset. Add one, such as Z or +05:30.")
    if not 1970 < moment.year < 3000:
        raise InvalidInput(f"{moment.isoformat()} is out of range. Use a year from 1971 to 2999.")
    return moment.astimezone(UTC)


def _not_a_number(value: object) -> object:
    if not isinstance(value, datetime) and not (isinstance(value, str) and "-" in value[1:]):
        raise InvalidInput(f"{show(value)} is not a time. Write it like '2027-01-31T09:00:00Z'.")
    return value


Seconds = Annotated[float, BeforeValidator(seconds), DURATION_SCHEMA]
PositiveSeconds = Annotated[float, Field(gt=0), BeforeValidator(seconds), DURATION_SCHEMA]
Time = Annotated[datetime, BeforeValidator(_not_a_number), AfterValidator(_with_offset)]
