"""Looking through a value, however it is nested and typed."""

import copy
import dataclasses
import marshal
from collections import UserList, deque
from collections.abc import ItemsView, Iterable, Iterator, Mapping, Sized, ValuesView
from typing import Any

from pydantic import BaseModel, ValidationError

from ..errors import InvalidInput

OPEN_FILE = (
    "An open file can be read only once, so here it would arrive empty. Give what its read() "
    "returns, or use a longtasks.File."
)
_SCALARS = {str, bytes, int, float, bool, type(None)}
_COLLECTIONS = (list, tuple, set, frozenset, deque, UserList, ItemsView, ValuesView)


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
        if isinstance(item, BaseModel):
            if not _is_built_in(fields := vars(item)):
                left += map(fields.get, type(item).model_fields)
            left.append(item.model_extra)
        elif isinstance(item, Mapping):
            left += item.values()
        elif isinstance(item, _COLLECTIONS):
            left += item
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


def is_stream(item: Any) -> bool:
    """Not by its class: a `NamedTemporaryFile` is neither an `IOBase` nor an iterator."""
    if isinstance(item, (dict, list, BaseModel, Sized)):
        return False
    return isinstance(item, Iterable) and hasattr(item, "readline")


def needs_listing(item: Any, *, streams: bool = False) -> bool:
    if is_stream(item):
        return streams
    return isinstance(item, Iterator) and not isinstance(item, list)


def listed(value: Any, *, streams: bool = True, kind: type[list[Any]] = list) -> Any:
    """With a list for each iterator, such as a generator, in copies of whatever holds one.

    Checking and storing a value read it several times, and from the second an iterator would seem
    empty. A stream is an iterator too, but stays wherever the host's code may expect it as it is.
    """
    if _is_built_in(value):
        return value
    if not any(needs_listing(item, streams=streams) for item in objects_in(value)):
        return value
    if isinstance(value, Mapping):
        return {key: listed(item, streams=streams, kind=kind) for key, item in value.items()}
    if isinstance(value, (Iterator, *_COLLECTIONS)) or is_stream(value):
        # Each is taken whole before the next, which may end it (as in groupby) or refill it.
        items = kind(listed(_detached(item), streams=streams, kind=kind) for item in value)
        return tuple(items) if isinstance(value, tuple) else items
    return _with_listed_fields(value)


def _detached(item: Any) -> Any:
    return copy.copy(item) if isinstance(item, (list, dict, set, deque, bytearray)) else item


def _with_listed_fields(original: Any) -> Any:
    if isinstance(original, BaseModel):
        names = list(type(original).model_fields)
    else:
        names = [field.name for field in dataclasses.fields(original)]
    changed = {}
    for name in names:
        old = getattr(original, name, None)
        try:
            new = listed(old, streams=False, kind=_Rereadable)
        except ValidationError as error:  # a model checks its `Iterable` only as that is read
            first = error.errors()[0]
            where = ".".join(map(str, [type(original).__name__, name, *first["loc"]]))
            raise InvalidInput(f"{where}: {first['msg']}.") from error
        if new is not old:
            changed[name] = new
            if isinstance(old, Iterator):  # we have used up the caller's
                object.__setattr__(original, name, iter(new))  # not setattr(): it may be frozen
    holder = copy.copy(original)  # only now: a RootModel copies its value, which a generator fails
    for name, new in changed.items():
        object.__setattr__(holder, name, new)
    if isinstance(holder, BaseModel) and (extra := holder.model_extra):
        extra |= listed(extra, streams=False)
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
