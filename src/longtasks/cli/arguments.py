"""A task's arguments and the values of signals, as people type them."""

import contextlib
import os
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from ..api import forms
from ..errors import InvalidInput, show
from ..plumbing import jsontext
from ..tasks.drafts import Arguments
from ..tasks.signature import Signature

Pairs = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="The task's arguments.")
]
ArgsOption = Annotated[
    str | None, typer.Option("--args", metavar="JSON", help="The arguments as a JSON object.")
]


class _Fields(NamedTuple):
    """As much of a `Signature` as reading needs, so that a signal's fields read like arguments."""

    schema: dict[str, Any]
    lists: list[str]


def parse(signature: Signature, pairs: list[str] | None, text: str | None) -> dict[str, Any]:
    return signature.with_digits(_parse(_Fields(signature.schema, signature.lists), pairs, text))


def _parse(fields: _Fields, pairs: list[str] | None, text: str | None) -> dict[str, Any]:
    """`text` is a JSON object, and the pairs override its members."""
    values = {} if text is None else _json(text)
    if not isinstance(values, dict):
        raise InvalidInput(f'--args is {show(values)}. Give a JSON object, like {{"n": 1}}.')
    typed = defaultdict(list)
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise InvalidInput(f"{show(pair)} is not an argument. Write it as KEY=VALUE.")
        typed[name].append(value)
    values |= {name: _value(fields, name, texts) for name, texts in typed.items()}
    return values


def _json(text: str) -> Any:
    try:
        return jsontext.parse_exactly(os.fsencode(text))
    except InvalidInput as error:
        raise InvalidInput(f"--args: {error}") from None


def _value(fields: _Fields, name: str, texts: list[str]) -> Any:
    """As a form's field is read: text stays text where the type takes it, and the rest is JSON."""
    values = [forms.value_of(fields.schema, name, text) for text in texts]
    if name in fields.lists:
        if len(texts) == 1 and texts[0].startswith("["):
            with contextlib.suppress(InvalidInput):
                return jsontext.parse_exactly(os.fsencode(texts[0]))
        return values
    if len(values) > 1:
        raise InvalidInput(f"{show(name)} is given {len(values)} times. Give it once.")
    return values[0]


def to_enqueue(signature: Signature, values: dict[str, Any]) -> Arguments:
    """JSON, as a route would pass on; or, for a type that takes files, values with their paths."""
    if not signature.files:
        return jsontext.encode(values).encode()
    return values | {name: _paths(values[name]) for name in signature.files if name in values}


def _paths(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_paths, value))
    if not isinstance(value, str):
        return value
    path = Path(os.path.expanduser(value))
    if not os.access(path, os.R_OK):
        raise InvalidInput(f"There is no readable file {show(value)}. Check the path.")
    return path


def signal(schema: dict[str, Any], words: list[str], text: str | None) -> str:
    """A signal's JSON. `schema` is that of the open wait, and is empty if there is none."""
    kinds = _alternatives(schema, schema)
    fields = {name: part for kind in kinds for name, part in kind.get("properties", {}).items()}
    takes_pairs = any(
        kind.get("type", "object") == "object" and "enum" not in kind for kind in kinds
    )
    if not words:
        return _dump(None if text is None else _json(text))
    if takes_pairs and "=" in words[0] and words[0][0] not in '{["':
        for name in {word.partition("=")[0] for word in words} - fields.keys():
            extra = kinds[0].get("additionalProperties")  # the values of a dict
            fields[name] = extra if isinstance(extra, dict) else {}
        return _dump(_parse(_fields_of(fields, schema), words, text))
    if text is not None:
        raise InvalidInput(f"The value is given as {show(words[0])} and as --args. Give it once.")
    return _dump(_value(_fields_of({"VALUE": schema}, schema), "VALUE", words))


def _alternatives(part: dict[str, Any], schema: dict[str, Any]) -> list[dict[str, Any]]:
    def resolved(one: dict[str, Any]) -> Any:
        return schema["$defs"][one["$ref"].rpartition("/")[2]] if "$ref" in one else one

    part = resolved(part)
    return list(map(resolved, part.get("anyOf") or part.get("oneOf") or [part]))


def _fields_of(fields: dict[str, Any], schema: dict[str, Any]) -> _Fields:
    lists = [
        name
        for name, part in fields.items()
        if any(kind.get("type") == "array" for kind in _alternatives(part, schema))
    ]
    return _Fields({"properties": fields, "$defs": schema.get("$defs", {})}, lists)


def _dump(value: Any) -> str:
    """Long numbers keep their digits, since only the task knows whether it wants a Decimal."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{_dump(key)}:{_dump(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_dump, value)) + "]"
    return value.digits if isinstance(value, jsontext.LongNumber) else jsontext.encode(value)
