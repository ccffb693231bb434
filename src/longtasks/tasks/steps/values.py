"""The types of steps' results and of signals, and their way through JSON."""

import functools
import json
from collections.abc import Callable
from typing import Any

from pydantic import PydanticUserError, ValidationError

from ...errors import InvalidInput, explain
from ...model.steps import StepRow
from ...plumbing import jsontext
from ...plumbing.codec import Codec
from .. import annotations
from ..files import ChunkStore
from .journal import invalid_step

_codecs: dict[object, Codec] = {}
_MOST_CODECS = 1000  # a type that is defined inside a task is a new one in every run


def codec_of(name: str, annotation: Any) -> Codec:
    """Making one takes longer than a step, so they are kept."""
    try:
        key = (annotation, repr(annotation))  # `int | str` equals `str | int`
        hash(key)
    except TypeError:
        key = None
    if codec := _codecs.get(key):
        return codec
    try:
        codec = Codec(annotation)
    except PydanticUserError as error:
        raise invalid_step(
            f"Step {name!r}: its result must be a type that Pydantic can turn into JSON. "
            f"{error.message.split('. ')[0]}."
        ) from None
    if len(_codecs) > _MOST_CODECS:
        _codecs.clear()
    if key:
        _codecs[key] = codec
    return codec


def codec_for(name: str, function: Callable[..., object]) -> Codec:
    try:
        return codec_of(name, annotations.returned_by(function))
    except NameError as error:
        raise invalid_step(
            f"Step {name!r}: {error}. Import it outside `if TYPE_CHECKING:`."
        ) from None


def decode(row: StepRow, codec: Codec, chunks: ChunkStore) -> Any:
    try:
        return codec.decode(row.value or "null", chunks)
    except ValidationError as error:
        # The value stays out of the message, which a client sees.
        raise invalid_step(
            f"The stored result of step {row.name!r} does not fit this version of its type. Mend "
            "the type and retry the task, or retry it from that step."
        ) from error


@functools.lru_cache(maxsize=_MOST_CODECS)
def _schema(codec: Codec) -> dict[str, Any]:
    return codec.adapter.json_schema()


def describe(row: StepRow, codec: Codec, prompt: str | None) -> StepRow:
    """With today's prompt and schema. The reason for a refusal stays."""
    details = json.loads(row.details or "{}") | {"prompt": prompt, "schema": _schema(codec)}
    return row._replace(details=jsontext.dump(details))


def accept(codec: Codec, signal: str) -> str:
    """A signal as a step's result. Raises `InvalidInput` with a reason that may be shown."""
    text = signal.encode()
    if codec.has(lambda node: node.get("type") == "decimal"):
        text = jsontext.quote_long_numbers(text)
    try:
        return codec.encode(codec.checker.validate_json(text))
    except ValidationError as error:
        # Without the value: the reason is shown to the task's client, who may not have sent it.
        found = error.errors(include_input=False)[:10]
        raise InvalidInput(explain({**one, "type": "value_error"} for one in found)) from None


def refused(row: StepRow, reason: str) -> StepRow:
    details = json.loads(row.details or "{}") | {"reason": jsontext.clean(reason, 1000)}
    return row._replace(details=jsontext.dump(details))
