"""What makes two starts the same: a fingerprint of their arguments."""

import dataclasses
import hashlib
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from ..errors import InvalidInput
from ..plumbing import jsontext, schemas
from .files import ChunkStore, File
from .signature import Signature

# Whether the caller may know a value that a default factory made, so that it tells starts apart.
Known = Callable[[object], bool]


def all_known(value: object) -> bool:
    return True


def none_known(value: object) -> bool:
    return False


class _Reading(NamedTuple):
    """Which of a model's fields are left out, as not chosen by the caller."""

    known: Known
    unset_count: bool = False  # a field that was left to an earlier default counts
    all_unset: bool = False  # every field that has a factory is taken for left to it


def files_in(value: Any) -> list[File]:
    return value if isinstance(value, list) else [value] if value else []


def of_start(
    signature: Signature,
    values: dict[str, Any],
    given: Mapping[str, Any] | bytes,
    uploads: Mapping[str, str],
    known: Known,
) -> str:
    """`values` are `given` after validation, and `uploads` has the digests of their files.

    An id or a time that a default factory made is new in every call, so it is left out, unless the
    caller's own object held it already and it is `known`.
    """
    tree = _tree(signature, values, _Reading(known))
    if signature.makes_defaults:
        tree = jsontext.steady(tree, _tree(signature, signature.validate(given), _Reading(known)))
    return _digest(signature, tree, values, uploads)


async def of_stored(signature: Signature, args: str, chunks: ChunkStore) -> set[str]:
    """The fingerprints that a stored task's start would have under today's signature.

    Stored arguments do not always say what their caller chose, so there is one for each reading.
    """
    try:
        values = signature.decode(args, chunks)
    except InvalidInput:
        return set()
    uploads = {}
    for name in signature.files:
        for file in files_in(values.get(name)):
            content = hashlib.sha256()
            async for chunk in file.chunks():
                content.update(chunk)
            uploads[file.id] = content.hexdigest()
    readings = [
        _Reading(none_known),
        _Reading(all_known),
        _Reading(all_known, unset_count=True),
        _Reading(none_known, all_unset=True),
    ]
    return {_digest(signature, _tree(signature, values, r), values, uploads) for r in readings}


def of_signature(signature: Signature) -> str:
    """Changes with any deploy that could change a fingerprint."""
    parts = [
        (list(map(str, node)), str(node.get("type")), repr(node.get("default")))
        for node in schemas.nodes(signature.codec.adapter.core_schema)
    ]
    defaults = [repr(parameter.default) for parameter in signature.parameters.values()]
    return jsontext.digest(parts, defaults)


def _digest(
    signature: Signature, tree: dict[str, Any], values: dict[str, Any], uploads: Mapping[str, str]
) -> str:
    contents = {
        name: [(file.name, uploads[file.id]) for file in files]
        for name in signature.files
        if (files := files_in(values.get(name)))
    }
    return jsontext.digest(tree | contents)


def _tree(signature: Signature, values: dict[str, Any], reading: _Reading) -> dict[str, Any]:
    """The arguments as plain values. Defaults are left out, so a new one changes nothing."""
    tree = {}
    for name, plain in signature.codec.python(values).items():
        value, declared = values[name], signature.parameters[name].default
        if _is_default(value, declared.default if isinstance(declared, FieldInfo) else declared):
            continue
        if reading.all_unset and _has_factory(declared) and not _is_container(value):
            plain = None
        elif signature.has_models:
            plain = _chosen(value, plain, reading, named=signature.has_unions)
        tree[name] = plain
    return tree


def _chosen(value: Any, plain: Any, reading: _Reading, *, named: bool) -> Any:
    """`plain` is Pydantic's dump of `value`. This takes out defaults, and adds hidden fields.

    `named` adds the models' names: without their defaults, two in one union could look the same.
    """
    if isinstance(plain, dict) and (fields := _fields(value)):
        for name, field in fields.items():
            if name not in plain and not getattr(field, "exclude", False):
                continue
            item, dumped = getattr(value, name), plain.pop(name, getattr(value, name))
            # A container is never taken for unset: the caller may have filled it in place.
            unset = name not in getattr(value, "model_fields_set", fields)
            if _is_container(item) or not _has_factory(field):
                left_out = unset and not (reading.unset_count or _is_container(item))
                if not (left_out or _is_default(item, field.default)):
                    plain[name] = _chosen(item, dumped, reading, named=named)
            else:
                made = (unset or reading.all_unset) and not reading.known(item)
                plain[name] = None if made else dumped
        return [type(value).__name__, plain] if named else plain
    if isinstance(value, dict) and isinstance(plain, dict) and len(value) == len(plain):
        pairs = zip(value.values(), plain.items(), strict=True)
        return {key: _chosen(item, dumped, reading, named=named) for item, (key, dumped) in pairs}
    if isinstance(value, (list, tuple)) and type(plain) is type(value) and len(value) == len(plain):
        return [_chosen(a, b, reading, named=named) for a, b in zip(value, plain, strict=True)]
    return plain


def _fields(value: object) -> Mapping[str, Any]:
    if isinstance(value, BaseModel):
        return type(value).model_fields
    if dataclasses.is_dataclass(value):
        return {field.name: field for field in dataclasses.fields(value)}
    return {}


def _is_default(value: object, default: object) -> bool:
    return isinstance(value, bool) == isinstance(default, bool) and (value == default) is True


def _has_factory(field: object) -> bool:
    return callable(getattr(field, "default_factory", None))


def _is_container(value: object) -> bool:
    return isinstance(value, (list, dict, set, bytearray, deque)) or bool(_fields(value))
