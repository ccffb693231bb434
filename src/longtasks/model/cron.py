"""Cron lines as people write them, turned into lines that cronsim reads."""

import re
from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

from ..errors import InvalidInput, show

_ALIASES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_FIELDS = {
    "minute": "0 to 59",
    "hour": "0 to 23",
    "day": "1 to 31, or L for the last",
    "month": "1 to 12, or JAN to DEC",
    "weekday": "0 to 7, or SUN to SAT",
}
_MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]
_WEEKDAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
# The fields that go round, with the number of each word that they take.
_CYCLES = {
    "hour": {str(n): n for n in range(24)},
    "month": {word: n for n, name in enumerate(_MONTHS, 1) for word in (name, str(n))},
    "weekday": {word: n for n, name in enumerate(_WEEKDAYS) for word in (name, str(n))} | {"7": 7},
}
_ADVICE = "Use minute, hour, day, month and weekday, like '30 2 * * 1-5', or '@daily'."


def expression(line: str) -> str:
    """The five fields for cronsim, of a line that `check` has passed."""
    fields = _ALIASES.get(line.lower(), line).upper().split()
    return " ".join(
        ",".join(_translate(name, piece) for piece in field.split(","))
        for name, field in zip(_FIELDS, fields, strict=True)
    )


def _translate(field: str, piece: str) -> str:
    """cronsim knows neither `?` nor a range that passes the end of its field, such as FRI-MON."""
    if piece == "?" and field in ("day", "weekday"):
        return "*"
    numbers = _CYCLES.get(field, {})
    span = re.fullmatch(r"0?(\w+)-0?(\w+)(?:/([1-9][0-9]?))?", piece)
    if not (span and {span[1], span[2]} <= numbers.keys()):
        return piece
    first, last = numbers[span[1]], numbers[span[2]]
    if first <= last:
        return piece
    cycle = range(7) if field == "weekday" else sorted(set(numbers.values()))
    values = [n for n in cycle if n >= first] + [n for n in cycle if n <= last]
    return ",".join(map(str, values[:: int(span[3] or 1)]))


def check(line: str) -> str:
    """The line with its spaces tidied, if it can be read and will fire."""
    line = " ".join(line.split())
    if zone := re.match(r"(?:CRON_)?TZ ?= ?(\S*) ?(.*)", line, re.IGNORECASE):
        raise InvalidInput(
            f"{show(line)} names a time zone. Give timezone={show(zone[1])} and "
            f"cron={show(zone[2])} instead."
        )
    if every := re.fullmatch(r"@every (.+)", line, re.IGNORECASE):
        raise InvalidInput(f"{show(line)} is an interval. Give every={show(every[1])} instead.")
    fields = _ALIASES.get(line.lower(), line).split()
    if len(fields) != len(_FIELDS):
        extra = "Leave out seconds, a year or a command; for seconds, give every='30s' instead. "
        raise InvalidInput(
            f"{show(line)} does not have five fields. {extra if len(fields) > 5 else ''}{_ADVICE}"
        )
    for name, field in zip(_FIELDS, fields, strict=True):
        for piece in field.split(","):
            if not _is_readable(name, _translate(name, piece.upper())):
                remedy = _remedy(name, piece.upper())
                raise InvalidInput(f"{show(line)} has a bad {name}, {show(piece)}. {remedy}")
    try:
        next(CronSim(expression(line), datetime.now(UTC)))
    except (CronSimError, StopIteration, ValueError):
        raise InvalidInput(f"{show(line)} never fires: there is no such date. {_ADVICE}") from None
    return line


def _is_readable(field: str, piece: str) -> bool:
    try:
        CronSim(" ".join(piece if name == field else "*" for name in _FIELDS), datetime.now(UTC))
    except (CronSimError, ValueError):
        return False
    return True


def _remedy(field: str, piece: str) -> str:
    if re.match(r"H\b", piece):
        return (
            f"Jenkins' H is not supported. Write a number ({_FIELDS[field]}), or * before a step."
        )
    if field == "day" and re.fullmatch(r"\d+W", piece):
        return f"The nearest weekday is not supported. Write {piece[:-1]}, or LW for the last one."
    return f"Write {_FIELDS[field]}; or *, a list like 1,5, a rising range like 1-5, or */5."
