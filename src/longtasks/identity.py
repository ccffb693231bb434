"""What makes two starts the same: a fingerprint of their arguments."""

import dataclasses
import hashlib
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from . import jsontext, schemas
from .errors import InvalidInput
from .files import File, Shelf
from .signature import Signature

# Given a model or dataclass and one of its fields: whether the field's factory made the value.
Generated = Callable[[object, str], bool]


def _never(holder: object, name: str) -> bool:
    return False


def _always(holder: object, name: str) -> bool:
    return True


def _unset(holder: object, name: str) -> bool:
    # A row that was loaded from a table has none of its fields marked as set.
    is_model = isinstance(holder, BaseModel) and not hasattr(holder, "__table__")
    return is_model and name not in holder.model_fields_set  # type: ignore[attr-defined]


def files_in(value: Any) -> list[File]:
    return value if isinstance(value, list) else [value] if value else []


def of_start(
    signature: Signature,
    values: dict[str, Any],
    given: Mapping[str, Any] | bytes,
    uploads: Mapping[str, str],
    *,
    exact: bool,
) -> str:
    """`values` are `given` after validation, and `uploads` has the digests of their files.

    An id or a time that a default factory made is new in every call, so it is left out. With
    `exact`, one that the caller's own object already held counts: the caller may have used it.
    """
    generated = _never if exact else _unset
    tree = _tree(signature, values, generated)
    if signature.makes_defaults:
        tree = jsontext.steady(tree, _tree(signature, signature.validate(given), generated))
    return _digest(signature, tree, values, uploads)


async def of_stored(signature: Signature, args: str, shelf: Shelf) -> set[str]:
    """The fingerprints that a stored task's start would have under today's signature.

    Stored arguments do not say which values a factory made, so there is one for each reading.
    """
    try:
        values = signature.decode(args, shelf)
    except InvalidInput:
        return set()
    uploads = {}
    for name in signature.files:
        for file in files_in(values.get(name)):
            content = hashlib.sha256()
            async for chunk in file.chunks():
                content.update(chunk)
            uploads[file.id] = content.hexdigest()
    return {
        _digest(signature, _tree(signature, values, generated), values, uploads)
        for generated in (_unset, _always)
    }


def of_signature(signature: Signature) -> str:
    """Changes with any deploy that could change a fingerprint."""
    parts = [
        (list(map(str, node)), str(node.get("type")), repr(node.get("default")))
        for node in schemas.nodes(signature.codec.adapter.core_schema)
    ]
    defaults = [repr(_default(parameter.default)) for parameter in signature.parameters.values()]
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


def _default(declared: Any) -> Any:
    return declared.default if isinstance(declared, FieldInfo) else declared


def _tree(signature: Signature, values: dict[str, Any], generated: Generated) -> dict[str, Any]:
    """The arguments as plain values. Defaults are left out, so a new one changes nothing."""
    tree = {}
    for name, plain in signature.codec.python(values).items():
        value, declared = values[name], signature.parameters[name].default
        default = _default(declared)
        if type(value) is type(default) and (value == default) is True:
            continue
        if _is_generated(declared, value) and generated(values, name):
            plain = None
        elif signature.makes_defaults or signature.codec.omits_fields:
            plain = _adjusted(value, plain, generated)
        tree[name] = plain
    return tree


def _adjusted(value: Any, plain: Any, generated: Generated) -> Any:
    """`plain` is Pydantic's dump of `value`. This blanks generated fields, and adds hidden ones."""
    if isinstance(plain, dict) and (fields := _fields(value)):
        for name, field in fields.items():
            if name in plain or getattr(field, "exclude", False):
                item = getattr(value, name)
                made = _is_generated(field, item) and generated(value, name)
                plain[name] = None if made else _adjusted(item, plain.get(name, item), generated)
    elif isinstance(value, dict) and isinstance(plain, dict) and len(value) == len(plain):
        pairs = zip(value.values(), plain.items(), strict=True)
        return {key: _adjusted(item, dumped, generated) for item, (key, dumped) in pairs}
    elif (
        isinstance(value, (list, tuple)) and type(plain) is type(value) and len(value) == len(plain)
    ):
        return [_adjusted(*pair, generated) for pair in zip(value, plain, strict=True)]
    return plain


def _fields(value: object) -> Mapping[str, Any]:
    if isinstance(value, BaseModel):
        return type(value).model_fields
    if dataclasses.is_dataclass(value):
        return {field.name: field for field in dataclasses.fields(value)}
    return {}


def _is_generated(field: object, value: object) -> bool:
    """A container is never taken for generated: the caller may have filled it in place."""
    factory = getattr(field, "default_factory", None)
    is_container = isinstance(value, (list, dict, set, bytearray)) or _fields(value)
    return callable(factory) and not is_container
