"""Durations and times as people type them."""

import email.utils
import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, NamedTuple
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta
from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from ..errors import InvalidInput, show

Duration = float | timedelta | str
LONGEST = 100 * 366 * 86400  # keeps every sum of a time and a duration far from year 9999
DURATION_SCHEMA = WithJsonSchema({"type": ["number", "string"], "examples": ["90s", "1h30m"]})
EXAMPLE_TIME = "'2027-01-31T09:00:00Z'"

_DAY = 86400
_UNITS = {  # seconds, and spellings
    "years": (365 * _DAY, "y|yrs?|years?"),
    "months": (30 * _DAY, "mos?|months?"),
    "weeks": (7 * _DAY, "w|wks?|weeks?"),
    "days": (_DAY, "d|days?"),
    "hours": (3600, "h|hrs?|hours?"),
    "minutes": (60, "m|mins?|minutes?"),
    "seconds": (1, "s|secs?|seconds?"),
    "milliseconds": (0.001, "ms|msecs?|milliseconds?"),
}
_NUMBER = r"\d+(?:\.\d+)?|\.\d+"
# Each form is matched whole and names its units: the stock parsers merge 24 hours into a day.
_IN_WORDS = "".join(
    rf"(?:(?P<{unit}>{_NUMBER}|an?(?= )) ?(?:{spellings})(?![a-z])(?:, and |, | and | )?)?"
    for unit, (_, spellings) in _UNITS.items()
)
_IN_ISO = "p{}{}{}{}(?:t{}{}{})?".format(
    *(f"(?:(?P<{unit}>{_NUMBER}){unit[0]})?" for unit in _UNITS)
)
_FORMS = [re.compile(form) for form in (_IN_WORDS, _IN_ISO, f"(?P<seconds>{_NUMBER})")]


def _amounts(value: object) -> dict[str, float]:
    """How many of each unit. Empty if the value is no duration."""
    if isinstance(value, timedelta):
        return {"seconds": value.total_seconds()}
    if isinstance(value, (int, float)) and not isinstance(value, bool) and 0 <= value <= LONGEST:
        return {"seconds": value}
    if isinstance(value, str) and len(value) < 100:
        text = " ".join(value.split())
        if re.fullmatch(r"[\d.]+ ?M", text):
            raise InvalidInput(f"{show(value)} could be minutes or months. Write 'm' or 'mo'.")
        for form in _FORMS:
            if match := form.fullmatch(text.lower()):
                found = match.groupdict().items()
                return {unit: 1 if n in ("a", "an") else float(n) for unit, n in found if n}
    return {}


def seconds(value: object) -> float:
    """A number of seconds, a timedelta, "1h30m", "15 minutes" or ISO 8601, as seconds."""
    amounts = _amounts(value)
    total = sum(amount * _UNITS[unit][0] for unit, amount in amounts.items())
    if not amounts or not 0 <= total <= LONGEST:
        raise InvalidInput(
            f"{show(value)} is not a duration between 0 and 100 years. "
            "Use seconds, or text such as '500ms', '90s', '1h30m', '7d' or 'PT15M'."
        )
    return round(float(total), 9)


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
        amount = _amounts(value).get
        years, months = amount("years", 0), amount("months", 0)
        if years % 1 or months % 1:
            raise InvalidInput(f"{show(value)} has part of a month or year. Use whole ones.")
        days = int(7 * amount("weeks", 0) + amount("days", 0))
        calendar = relativedelta(years=int(years), months=int(months), days=days)
        return cls(calendar, round(rough - (365 * years + 30 * months + days) * _DAY, 6), rough)

    def after(self, start: float, zone: ZoneInfo, times: int = 1) -> float:
        if self.calendar and times:
            start = (datetime.fromtimestamp(start, zone) + self.calendar * times).timestamp()
        return round(start + self.clock * times, 6)


def utc(moment: float) -> datetime:
    return datetime.fromtimestamp(moment, UTC)


def retry_after(header: str, now: float) -> float | None:
    """The seconds in a `Retry-After`, which is a number or a date. None if it is neither."""
    if header.isdecimal():
        return float(header)
    try:
        moment = email.utils.parsedate_to_datetime(header)
    except (ValueError, OverflowError):
        return None
    # The oldest of HTTP's forms names no zone, and means UTC.
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - now


def _with_offset(moment: datetime) -> datetime:
    if moment.utcoffset() is None:
        raise InvalidInput(f"{moment.isoformat()} has no offset. Add one, such as Z or +05:30.")
    if not 1970 < moment.year < 3000:
        raise InvalidInput(f"{moment.isoformat()} is out of range. Use a year from 1971 to 2999.")
    return moment.astimezone(UTC)


def _not_a_number(value: object) -> object:
    if not isinstance(value, datetime) and not (isinstance(value, str) and "-" in value[1:]):
        raise InvalidInput(f"{show(value)} is not a time. Write it like {EXAMPLE_TIME}.")
    return value


Seconds = Annotated[float, BeforeValidator(seconds), DURATION_SCHEMA]
PositiveSeconds = Annotated[float, Field(gt=0), BeforeValidator(seconds), DURATION_SCHEMA]
Time = Annotated[datetime, BeforeValidator(_not_a_number), AfterValidator(_with_offset)]
