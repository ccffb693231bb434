"""A task's arguments, as people type them."""

import contextlib
import os
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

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


def parse(signature: Signature, pairs: list[str] | None, text: str | None) -> dict[str, Any]:
    """`text` is a JSON object, and the pairs override its members."""
    try:
        values = {} if text is None else jsontext.parse_exactly(os.fsencode(text))
    except InvalidInput as error:
        raise InvalidInput(f"--args: {error}") from None
    if not isinstance(values, dict):
        raise InvalidInput(f'--args is {show(values)}. Give a JSON object, like {{"n": 1}}.')
    typed = defaultdict(list)
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise InvalidInput(f"{show(pair)} is not an argument. Write it as KEY=VALUE.")
        typed[name].append(value)
    values |= {name: _value(signature, name, texts) for name, texts in typed.items()}
    return signature.with_digits(values)


def _value(signature: Signature, name: str, texts: list[str]) -> Any:
    """As a form's field is read: text stays text where the type takes it, and the rest is JSON."""
    values = [forms.value_of(signature, name, text) for text in texts]
    if name in signature.lists:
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
