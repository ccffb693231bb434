"""Looking through a value, however it is nested and typed."""

import copy
import dataclasses
import io
import marshal
from collections import deque
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

_SCALARS = {str, bytes, int, float, bool, type(None)}
_COLLECTIONS = (list, tuple, set, frozenset, deque)


def objects_in(value: Any) -> Iterator[Any]:
    """Each one once, before what it holds. It may skip those of built-in types."""
    if _is_built_in(value):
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
            if not _is_built_in(fields := vars(item)):
                left += map(fields.get, type(item).model_fields)
            left.append(item.model_extra)
        elif dataclasses.is_dataclass(item):
            left += (getattr(item, field.name, None) for field in dataclasses.fields(item))


def _is_built_in(value: Any) -> bool:
    if type(value) in _SCALARS:
        return True
    try:
        marshal.dumps(value)  # it takes only built-in types, and checks far faster than a loop
    except ValueError:
        return False
    return True


def listed(value: Any, *, streams: bool = True, kind: type[list[Any]] = list) -> Any:
    """With a list for each iterator, such as a generator, in copies of whatever holds one.

    Checking and storing a value read it several times, and from the second an iterator would seem
    empty. A stream is an iterator too, but stays wherever the host's code may expect it as it is.
    """
    if _is_built_in(value):
        return value
    kept = (list,) if streams else (list, io.IOBase)
    if not any(isinstance(o, Iterator) and not isinstance(o, kept) for o in objects_in(value)):
        return value
    if isinstance(value, dict):
        return {key: listed(item, streams=streams, kind=kind) for key, item in value.items()}
    if isinstance(value, (Iterator, *_COLLECTIONS)):
        # Each is taken whole before the next, which may end it (as in groupby) or refill it.
        items = kind(listed(_detached(item), streams=streams, kind=kind) for item in value)
        return tuple(items) if isinstance(value, tuple) else items
    return _with_listed_fields(value)


def _detached(item: Any) -> Any:
    return copy.copy(item) if isinstance(item, (list, dict, set, deque, bytearray)) else item


def _with_listed_fields(original: Any) -> Any:
    holder = copy.copy(original)
    if isinstance(holder, BaseModel):
        names = list(type(holder).model_fields)
        if extra := holder.model_extra:
            extra |= listed(extra, streams=False)
    else:
        names = [field.name for field in dataclasses.fields(holder)]
    for name in names:
        old = getattr(holder, name, None)
        if (new := listed(old, streams=False, kind=_Rereadable)) is not old:
            object.__setattr__(holder, name, new)  # not setattr(), since it may be frozen
            if isinstance(old, Iterator):  # we have used up the caller's
                object.__setattr__(original, name, iter(new))
    return holder


class _Rereadable(list[Any]):
    """A list that is also an iterator, and begins again each time it has been read to its end.

    A model's own serializer wants an iterator in an `Iterable` field. Given a plain list, it would
    ignore the items' type, and so show the fields that a subclass adds.
    """

    _read = 0

    def __next__(self) -> Any:
        if self._read == len(self):
            self._read = 0
            raise StopIteration
        self._read += 1
        return self[self._read - 1]
