"""Which fields of the models among a task's arguments were left to their defaults.

Stored JSON has every field. Read back alone, a partial update would look complete, and
`model_dump(exclude_unset=True)` would overwrite what the caller never mentioned.
"""

import dataclasses
import json
from collections import deque
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from .jsontext import GIVEN, UNSET, dump


def noted(stored: str, values: dict[str, Any]) -> str:
    """The stored text, with a line that names the unset fields if there are any."""
    if not (unset := _find(values)):
        return stored
    shown, _, last = stored.partition("\n")
    # Text of several lines always ends with the value, which is where `Codec.decode` looks.
    ending = f"\n{last}" if last else f"{GIVEN}{shown}}}"
    return f"{shown}{UNSET}{dump(unset)}}}{ending}"


def restore(stored: str, values: dict[str, Any]) -> None:
    if line := stored.partition(UNSET)[2].partition("\n")[0]:
        _forget(values, json.loads(line[:-1]))


def _find(value: Any) -> dict[str, Any]:
    """Shaped like the value, with 0 for each unset field."""
    found: dict[str, Any] = {key: below for key, part in _inside(value) if (below := _find(part))}
    if isinstance(value, BaseModel):
        found |= dict.fromkeys(type(value).model_fields.keys() - value.model_fields_set, 0)
    return found


def _forget(value: Any, unset: dict[str, Any]) -> None:
    for key, part in _inside(value):
        if below := unset.get(key):
            _forget(part, below)
        elif below == 0 and isinstance(value, BaseModel):
            value.model_fields_set.discard(key)


def _inside(value: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(value, BaseModel):
        return ((name, vars(value).get(name)) for name in type(value).model_fields)
    if isinstance(value, dict):
        return ((str(key), part) for key, part in value.items())
    if isinstance(value, (list, tuple, deque)):
        return ((str(index), part) for index, part in enumerate(value))
    if dataclasses.is_dataclass(value):
        return ((f.name, getattr(value, f.name, None)) for f in dataclasses.fields(value))
    return ()
