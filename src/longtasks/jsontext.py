"""Strict JSON: the only form in which arguments, results, output and checkpoints are stored.

Arguments and results are stored as they are shown. Where Python could not read that back (masked
secrets, computed fields, one-way aliases), a second line follows, which is never shown.
"""

import contextlib
import hashlib
import json
import math
import re
from collections import deque
from decimal import Decimal
from typing import Any

from pydantic import ConfigDict, Secret, SecretBytes, SecretStr, TypeAdapter
from pydantic_core import from_json, to_json, to_jsonable_python

from .errors import InvalidInput, TooLarge

MAX_DEPTH = 100
MASK = '"**********"'  # how Pydantic writes a secret
CONFIG = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
ANY: TypeAdapter[Any] = TypeAdapter(Any, config=CONFIG)
# A second line holds what the caller gave, or the values by their fields' own names.
GIVEN, FIELDS = '\n{"given":', '\n{"fields":'
_LONG_NUMBER = re.compile(rb"[\d.]{16}")
_SECRETS = (Secret, SecretStr, SecretBytes)
_LISTS = (list, tuple, set, frozenset, deque)
_NESTING = (dict, *_LISTS)


def parse(text: bytes | str) -> Any:
    """Reads JSON from outside, refusing what could not be stored and read back."""
    try:
        value = from_json(text, allow_inf_nan=False)
    except (ValueError, TypeError) as error:
        cause = f"it nests over {MAX_DEPTH} deep" if "recursion" in str(error) else error
        raise InvalidInput(
            f"Not valid JSON: {cause}. Send UTF-8 JSON with double quotes and finite numbers."
        ) from None
    _inspect(value)
    return value


def quote_long_numbers(text: bytes) -> bytes:
    """Pydantic reads a Decimal through a float, so a number that no float holds becomes text."""

    def number(digits: str) -> float | str:
        with contextlib.suppress(ArithmeticError):  # an exponent past even a Decimal's
            if Decimal(repr(float(digits))) == Decimal(digits):
                return float(digits)
        return digits

    return to_json(json.loads(text, parse_float=number)) if _LONG_NUMBER.search(text) else text


def encode(value: Any, adapter: TypeAdapter[Any] = ANY, *, round_trip: bool = False) -> str:
    if value is None:
        return "null"
    try:
        text = adapter.dump_json(value, by_alias=True, round_trip=round_trip, warnings=False)
        # Pydantic writes NaN as null, so only the Python values can show it.
        if b"null" in text or b"NaN" in text or b"Infinity" in text:
            _inspect(adapter.dump_python(value, warnings=False))
        if len(text) > 2 * MAX_DEPTH:  # too short otherwise to nest too deep or hold a huge int
            _inspect(from_json(text))
    except (ValueError, TypeError, RecursionError) as error:
        raise InvalidInput(f"Not storable as JSON: {clean(str(error), 300)}") from None
    return text.decode()


def exact(value: Any, adapter: TypeAdapter[Any] = ANY) -> str:
    """JSON by the fields' own names, with secrets in the clear. `encode` has passed the value."""
    options: dict[str, Any] = {"by_alias": False, "round_trip": True, "warnings": False}
    python = adapter.dump_python(value, **options)
    return dump(_revealed(python, adapter.dump_python(value, mode="json", **options)))


def _revealed(python: Any, plain: Any) -> Any:
    if isinstance(python, _SECRETS):
        return ANY.dump_python(python.get_secret_value(), mode="json")
    if isinstance(python, dict) and isinstance(plain, dict) and len(python) == len(plain):
        return dict(zip(plain, map(_revealed, python.values(), plain.values()), strict=True))
    if isinstance(python, _LISTS) and isinstance(plain, list) and len(python) == len(plain):
        if isinstance(python, (set, frozenset)):  # the two may be in different orders
            secret = all(isinstance(item, _SECRETS) for item in python)
            return [_revealed(item, None) for item in python] if secret else plain
        return list(map(_revealed, python, plain))
    return plain


def shown(stored: str) -> str:
    return stored.partition("\n")[0]


def read(adapter: TypeAdapter[Any], stored: str, shelf: object) -> Any:
    context = {"shelf": shelf}
    if "\n" not in stored:
        return adapter.validate_json(stored, context=context)
    if given := stored.partition(GIVEN)[2]:
        return adapter.validate_json(given[:-1], context=context)
    fields = stored.partition(FIELDS)[2]
    return adapter.validate_json(fields[:-1], context=context, by_name=True, by_alias=False)


def _inspect(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        below: list[Any] = []
        nested = False
        for item in level:
            if isinstance(item, float):
                if not math.isfinite(item):
                    raise InvalidInput(f"{item} is not a JSON number. Use a finite one, or null.")
            elif isinstance(item, _NESTING):
                below += item.values() if isinstance(item, dict) else item
                nested = True
        if not nested:
            return
        level = below
    raise InvalidInput(f"The value nests over {MAX_DEPTH} deep. Flatten it.")


def size(text: str) -> int:
    """In bytes. The two lines of a stored value count once."""
    if "\n" in text:
        return max(map(size, text.split("\n")))
    return len(text) if text.isascii() else len(text.encode())


def check_size(what: str, amount: int, limit: int, setting: str) -> None:
    if amount > limit:
        raise TooLarge(
            f"{what} is over the limit of {limit:,} bytes. Make it smaller, or raise {setting}."
        )


def dump(value: Any) -> str:
    """JSON of our own plain values."""
    return to_json(value).decode()


def clean(text: str, longest: int) -> str:
    """Text that can be encoded, with the middle cut out if it is too long."""
    if len(text) > longest:
        text = f"{text[: longest // 2]} … {text[-(longest // 2 - 3) :]}"
    return text.encode(errors="backslashreplace").decode()


def digest(*parts: Any) -> str:
    """The same for equal values in every process, whatever the order of dicts and sets."""
    return hashlib.blake2b(_canonical(parts).encode(), digest_size=16).hexdigest()


def steady(one: Any, other: Any) -> Any:
    """`one`, less what came out differently when the same input was validated again."""
    if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        return {key: steady(value, other[key]) for key, value in one.items()}
    if isinstance(one, (list, tuple)) and isinstance(other, (list, tuple)):
        return list(map(steady, one, other)) if len(one) == len(other) else one
    return one if isinstance(one, (dict, set, frozenset)) or one == other else None


def _canonical(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{_canonical(key)}:{_canonical(item)}" for key, item in value.items())
        return "{" + ",".join(sorted(pairs)) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(map(_canonical, value)) + "]"
    if isinstance(value, (set, frozenset)):
        return "[" + ",".join(sorted(map(_canonical, value))) + "]"
    if isinstance(value, _SECRETS):
        return _canonical(value.get_secret_value())
    return json.dumps(to_jsonable_python(value, bytes_mode="base64"))
