"""Strict JSON: the only form in which arguments, results, output and checkpoints are stored.

A stored value may have several lines, of which only the first is shown: see `codec`.
"""

import contextlib
import hashlib
import json
import math
import re
from collections import deque
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, ConfigDict, Secret, SecretBytes, SecretStr, TypeAdapter
from pydantic_core import CoreConfig, from_json, to_json, to_jsonable_python

from ..errors import InvalidInput, TooLarge, show
from . import nested, rows

MAX_DEPTH = 100
MASK = '"**********"'  # how Pydantic writes a secret
CONFIG = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
CORE_CONFIG = CoreConfig(ser_json_bytes="base64", val_json_bytes="base64")
ANY: TypeAdapter[Any] = TypeAdapter(Any, config=CONFIG)
# A last line holds what the caller gave, or the values by their fields' own names, or those as
# they are after validation. A line before it may name the fields that were left unset.
GIVEN, FIELDS, STATE, UNSET = '\n{"given":', '\n{"fields":', '\n{"state":', '\n{"unset":'
_LONG_NUMBER = re.compile(rb"[\d.]{16}")
_SECRETS = (Secret, SecretStr, SecretBytes)
_LAZY: Any = type(ANY.dump_python(iter(())))  # what Pydantic makes of a model's `Iterable`
_LISTS = (list, tuple, set, frozenset, deque, _LAZY)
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


class LongNumber(float):
    """A number that no float holds exactly. It remembers its digits, in case a Decimal is meant."""

    digits: str


def number(digits: str) -> float:
    with contextlib.suppress(ArithmeticError):  # an exponent past even a Decimal's
        if not Decimal(digits).is_finite() or Decimal(repr(float(digits))) == Decimal(digits):
            return float(digits)
    long = LongNumber(digits)
    long.digits = digits.replace("_", "")
    return long


def parse_exactly(text: bytes) -> Any:
    """`parse`, with `LongNumber`s."""
    value = parse(text)
    return json.loads(text, parse_float=number) if _LONG_NUMBER.search(text) else value


def with_digits(value: Any) -> Any:
    """Pydantic reads a Decimal through a float, so each `LongNumber` becomes text."""
    if isinstance(value, dict):
        return {key: with_digits(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(with_digits, value))
    return value.digits if isinstance(value, LongNumber) else value


def quote_long_numbers(text: bytes) -> bytes:
    return to_json(with_digits(parse_exactly(text))) if _LONG_NUMBER.search(text) else text


def encode(
    value: Any,
    adapter: TypeAdapter[Any] = ANY,
    write: Callable[..., Any] = ANY.dump_python,
    round_trip: bool = False,
    plain: bool = False,
) -> str:
    """`write` gives the same value as Python's own types. A `plain` value has only JSON's."""
    if value is None:
        return "null"
    if plain and type(value) is int and value.bit_length() < 64:
        return str(value)
    try:
        has_stream = not plain and _make_ready(value)
        serializer = adapter.serializer
        text = serializer.to_json(value, by_alias=True, round_trip=round_trip, warnings=False)
        # The host's serializer may write a stream without using it up, which a second try shows.
        if has_stream and text != serializer.to_json(
            value, by_alias=True, round_trip=round_trip, warnings=False
        ):
            raise InvalidInput(nested.OPEN_FILE)
        # Pydantic writes NaN as null, so only the Python values can show it. `in` is slow on bytes.
        if text.find(b"null") >= 0 or text.find(b"NaN") >= 0 or text.find(b"Infinity") >= 0:
            _inspect(write(value, warnings=False))
        if len(text) > 2 * MAX_DEPTH:  # too short otherwise to nest too deep or hold a huge int
            _inspect(read := from_json(text))
        else:
            read = None if plain or text.find(b',"') < 0 else from_json(text)
        # Reading keeps one value for each key, so a text that repeats a key comes out shorter.
        if read and not plain and len(to_json(read)) < len(text):
            _refuse_keys_written_alike(write(value, warnings=False))
    except (ValueError, TypeError, RecursionError) as error:
        remedy = ". Convert it, as with list() or str()." if "unknown type" in str(error) else ""
        raise InvalidInput(f"Not storable as JSON: {clean(str(error), 300)}{remedy}") from None
    return text.decode()


def _make_ready(value: Any) -> bool:
    """Pydantic would write an expired row, or an iterator that has been read, as empty.

    True if the value holds a stream.
    """
    has_stream = False
    for item in nested.objects_in(value):
        if isinstance(item, BaseModel):
            if item.model_config.get("table"):
                rows.columns(item)
        elif nested.needs_listing(item):
            raise ValueError("it has an iterator in a place that takes none. Use a list instead.")
        elif nested.is_stream(item):
            has_stream = True
    return has_stream


def exact(value: Any, write: Callable[..., Any] = ANY.dump_python) -> str:
    """JSON by the fields' own names, with secrets in the clear. `encode` has passed the value."""
    return dump(revealed(value, write))


def reveal(secret: Any, shown: Any) -> Any:
    return revealed(secret.get_secret_value())


def with_secrets(value: object) -> str:
    """A value as a client would send it: by its aliases, and with no secret masked."""
    text = encode(value := nested.listed(value), round_trip=True)
    return dump(revealed(value, by_alias=True)) if MASK in text else text


def revealed(
    value: Any,
    write: Callable[..., Any] = ANY.dump_python,
    *,
    by_alias: bool = False,
    round_trip: bool = True,
    each: Callable[[Any, Any], Any] = reveal,
) -> Any:
    """Plain JSON values, with what `each` makes of a secret and its mask in the mask's place."""

    def merge(python: Any, plain: Any) -> Any:
        if isinstance(python, _SECRETS):
            return each(python, plain)
        if isinstance(python, _LAZY):
            python = list(python)
        if isinstance(python, dict) and isinstance(plain, dict) and len(python) == len(plain):
            return dict(zip(plain, map(merge, python.values(), plain.values()), strict=True))
        if isinstance(python, _LISTS) and isinstance(plain, list) and len(python) == len(plain):
            # A set's two forms may be in different orders.
            ordered = not isinstance(python, (set, frozenset))
            if ordered or all(isinstance(item, _SECRETS) for item in python):
                return list(map(merge, python, plain))
        return plain

    options: dict[str, Any] = {"by_alias": by_alias, "round_trip": round_trip, "warnings": False}
    return merge(write(value, **options), write(value, mode="json", **options))


def count_secrets(value: Any) -> int:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, _LISTS):
        return sum(map(count_secrets, value))
    return isinstance(value, _SECRETS)


def shown(stored: str) -> str:
    return stored.partition("\n")[0]


def _inspect(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        below: list[Any] = []
        nests = False
        for item in level:
            if isinstance(item, float):
                if not math.isfinite(item):
                    raise InvalidInput(f"{item} is not a JSON number. Use a finite one, or null.")
            elif isinstance(item, _NESTING):
                below += item.values() if isinstance(item, dict) else item
                nests = True
        if not nests:
            return
        level = below
    raise InvalidInput(f"The value nests over {MAX_DEPTH} deep. Flatten it.")


def _refuse_keys_written_alike(value: Any) -> None:
    if isinstance(value, dict):
        keys: dict[str, Any] = {}
        for key in value:
            (written,) = ANY.dump_python({key: None}, mode="json")
            if keys.setdefault(written, key) is not key:
                raise InvalidInput(
                    f"The keys {show(keys[written])} and {show(key)} are the same in JSON, so one "
                    "value would be lost. Make the keys strings that differ."
                )
    if isinstance(value, _NESTING):
        for item in value.values() if isinstance(value, dict) else value:
            _refuse_keys_written_alike(item)


def size(text: str) -> int:
    """In bytes. The lines of a stored value count once."""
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
