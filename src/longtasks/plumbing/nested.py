"""Looking through a value, however it is nested and typed."""

import copy
import dataclasses
import io
import marshal
from collections import deque
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

_SCALARS = {str, int, float, bool, type(None)}
_COLLECTIONS = (list, tuple, set, frozenset, deque)


def objects_in(value: Any) -> Iterator[Any]:
    """Each one once, before what it holds. It may skip those of built-in types."""
    if type(value) in _SCALARS or _is_built_in(value):
        return
    left, seen = [value], {}
    while left:
        if type(item := left.pop()) in _SCALARS or id(item) in seen:
            continue
        seen[id(item)] = item
        yield item
        if isinstance(item, dict):
            left += item.values()
        elif isinstance(item, _COLLECTIONS):
            left += item
        elif isinstance(item, BaseModel):
            left += *map(vars(item).get, type(item).model_fields), item.model_extra
        elif dataclasses.is_dataclass(item):
            left += (getattr(item, field.name, None) for field in dataclasses.fields(item))


def _is_built_in(value: Any) -> bool:
    try:
        marshal.dumps(value)  # it takes only built-in types, and checks far faster than a loop
    except ValueError:
        return False
    return True


def listed(value: Any, *, streams: bool = True) -> Any:
    """With a list for each iterator, such as a generator, in copies of whatever holds one.

    Storing a value reads it several times, and from the second an iterator would seem empty. A
    stream is an iterator too. It stays wherever a serializer of the host's may expect it as it is.
    """
    found = (one for one in objects_in(value) if isinstance(one, Iterator))
    if not any(streams or not isinstance(one, io.IOBase) for one in found):
        return value
    if isinstance(value, dict):
        return {key: listed(item, streams=streams) for key, item in value.items()}
    if isinstance(value, (Iterator, *_COLLECTIONS)):
        items = [listed(item, streams=streams) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    holder = copy.copy(value)
    if isinstance(holder, BaseModel):
        for fields in vars(holder), holder.model_extra or {}:
            fields |= listed(fields, streams=False)
    else:
        for field in dataclasses.fields(holder):  # not setattr(), since it may be frozen
            item = listed(getattr(holder, field.name), streams=False)
            object.__setattr__(holder, field.name, item)
    return holder
