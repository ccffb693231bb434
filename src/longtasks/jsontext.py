"""Strict JSON: the only form in which arguments, results, output and checkpoints are stored."""

import hashlib
import json
import math
from collections import deque
from typing import Any

from pydantic import ConfigDict, Secret, SecretBytes, SecretStr, TypeAdapter
from pydantic_core import from_json, to_json, to_jsonable_python

from .errors import InvalidInput, TooLarge

MAX_DEPTH = 100
CONFIG = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
ANY: TypeAdapter[Any] = TypeAdapter(Any, config=CONFIG)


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


def encode(value: Any, adapter: TypeAdapter[Any] = ANY) -> str:
    if value is None:
        return "null"
    try:
        text = adapter.dump_json(value, by_alias=True, round_trip=True, warnings=False)
        # Pydantic writes NaN as null, so only the Python values can show it.
        if b"null" in text or b"NaN" in text or b"Infinity" in text:
            _inspect(adapter.dump_python(value, warnings=False))
        if len(text) > 2 * MAX_DEPTH:  # too short otherwise to nest too deep or hold a huge int
            _inspect(from_json(text))
    except (ValueError, TypeError, RecursionError) as error:
        raise InvalidInput(f"Not storable as JSON: {clean(str(error), 300)}") from None
    return text.decode()


def _inspect(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        below: list[Any] = []
        nested = False
        for item in level:
            if isinstance(item, float):
                if not math.isfinite(item):
                    raise InvalidInput(f"{item} is not a JSON number. Use a finite one, or null.")
            elif isinstance(item, (dict, list, tuple, set, frozenset, deque)):
                below += item.values() if isinstance(item, dict) else item
                nested = True
        if not nested:
            return
        level = below
    raise InvalidInput(f"The value nests over {MAX_DEPTH} deep. Flatten it.")


def size(text: str) -> int:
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


def _canonical(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{_canonical(key)}:{_canonical(item)}" for key, item in value.items())
        return "{" + ",".join(sorted(pairs)) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(map(_canonical, value)) + "]"
    if isinstance(value, (set, frozenset)):
        return "[" + ",".join(sorted(map(_canonical, value))) + "]"
    if isinstance(value, (Secret, SecretStr, SecretBytes)):
        return _canonical(value.get_secret_value())
    return json.dumps(to_jsonable_python(value, bytes_mode="base64"))
