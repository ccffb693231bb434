"""The fields of a form for a JSON schema, and the value that their texts stand for."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from ..errors import InvalidInput, show
from ..plumbing import jsontext

Schema = dict[str, Any]
Typed = Mapping[str, list[str]]  # what a browser sent, by the names of the fields

_DEEPEST = 5  # models within models
_MOST_RADIOS = 6
_LONGEST_LINE = 200
_INPUTS = {"date": "date", "password": "password"}
_EXAMPLES = {"date-time": "2030-01-31T09:30:00Z", "time": "09:30", "duration": "PT1H30M"}
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")


@dataclass
class Field:
    name: str
    label: str
    hint: str
    # group, radio, checkbox, select, lines, json, integer, number, text, date or password
    kind: str = "json"
    required: bool = False
    initial: list[str] = field(default_factory=list)
    options: list[tuple[str, str]] = field(default_factory=list)  # a value as JSON, and its label
    fields: list["Field"] = field(default_factory=list)
    key: str = ""  # in the object that holds it
    blank: str | None = None  # the JSON that a blank stands for; None leaves the key out
    needed: bool = False  # if its group is filled in; `required` is what a browser may insist on
    has_default: bool = False  # of a group


def of(schema: Schema) -> Field:
    return _field(schema, schema, "", "value", needed=True, insist=True, within=())


def _plain(part: Any, root: Schema) -> tuple[Schema, bool, str | None]:
    """A schema without its reference and its null, whether it had a null, and the reference."""
    part, nullable, reference = dict(part) if isinstance(part, dict) else {}, False, None
    for _ in range(_DEEPEST):
        options = part.get("anyOf", [])
        if "$ref" in part:
            reference = part.pop("$ref")
            inner = root.get("$defs", {}).get(reference.rpartition("/")[2], {})
            part = {k: v for k, v in inner.items() if k != "title"} | part  # a class's name
        elif {"type": "null"} in options:
            rest = [option for option in part.pop("anyOf") if option != {"type": "null"}]
            part, nullable = (rest[0] if len(rest) == 1 else {"anyOf": rest}) | part, True
    return part, nullable, reference


def _options(part: Schema, root: Schema, depth: int = _DEEPEST) -> list[tuple[str, str]]:
    if "const" in part and depth < _DEEPEST and "title" in part:
        return [(jsontext.dump(part["const"]), part["title"])]
    if values := [part["const"]] if "const" in part else part.get("enum"):
        return [(jsontext.dump(value), _label(value)) for value in values]
    if part.get("type") == "boolean":
        return [("true", "Yes"), ("false", "No")]
    either = (depth and (part.get("anyOf") or part.get("oneOf"))) or []
    each = [_options(_plain(one, root)[0], root, depth - 1) for one in either]
    return [option for options in each for option in options] if all(each) else []


def _label(value: object) -> str:
    if value is None or isinstance(value, bool):
        return {True: "Yes", False: "No", None: "None"}[value]
    return value if isinstance(value, str) and value else jsontext.dump(value)


def _field(
    given: Any,
    root: Schema,
    key: str,
    name: str,
    *,
    needed: bool,
    insist: bool,
    within: tuple[str | None, ...],
) -> Field:
    part, nullable, reference = _plain(given, root)
    label = part.get("title") or key.replace("_", " ").title() or "Your answer"
    made = Field(name, label, part.get("description", ""), key=key, needed=needed and not nullable)
    made.required = insist and made.needed
    default, type = part.get("default"), part.get("type")
    if nullable and (needed or "default" in part):
        made.blank = "null"
    texts = [] if default is None else [jsontext.dump(default)]
    holds_itself = len(within) >= _DEEPEST or (reference and reference in within)
    if options := _options(part, root):
        made.kind = "radio" if len(options) <= _MOST_RADIOS else "select"
        no_answer = not made.required and (nullable or not texts)
        made.options = [("", "No answer"), *options] if no_answer else options
    elif type == "array" and (options := _options(_plain(part.get("items"), root)[0], root)):
        made.kind, made.options, made.required = "checkbox", options, False
        made.blank = "null" if nullable and default is None else "[]"
        texts = [jsontext.dump(item) for item in default or []]
    elif type == "object" and "properties" in part and not holds_itself:
        made.kind, texts = "group", []
        for inner, schema in part["properties"].items():
            if isinstance(default, dict) and inner in default and isinstance(schema, dict):
                schema = schema | {"default": default[inner]}
            made.fields.append(
                _field(
                    schema,
                    root,
                    inner,
                    f"{name}.{json.dumps(inner)[1:-1].replace('.', '~.')}",
                    needed=inner in part.get("required", ()),
                    insist=made.required,
                    within=(*within, reference),
                )
            )
        made.has_default = default is not None
    elif type in ("integer", "number"):
        made.kind = type
    elif type == "string" or _is_decimal(part):
        _as_text(made, part)
        texts = [str(default)] if texts and made.kind != "password" else []
    else:
        made.hint = f"{made.hint} Write it as JSON.".strip()
    made.initial = texts
    return made


def _is_decimal(part: Schema) -> bool:
    return [one.get("type") for one in part.get("anyOf", [])] == ["number", "string"]


def _as_text(made: Field, part: Schema) -> None:
    format = part.get("format", "")
    long = part.get("maxLength", 0) > _LONGEST_LINE or "\n" in str(part.get("default"))
    made.kind = _INPUTS.get(format, "lines" if long else "text")
    if format in _EXAMPLES:
        made.hint = f"{made.hint} For example, {_EXAMPLES[format]}.".strip()
    if part.get("type") == "string" and "default" in part and not (format or made.blank):
        made.blank = '""'  # the default was shown, and the person has deleted it


def read(field: Field, typed: Typed) -> str | None:
    """JSON text, so that a long number keeps its digits. None leaves the field out."""
    if field.kind == "group":
        return _read_group(field, typed)
    if not (texts := _texts(field, typed)):
        if field.needed and field.blank is None:
            remedy = "Choose one" if field.options else "Fill it in"
            raise InvalidInput(f"{field.label} has no answer. {remedy}.")
        return field.blank
    text = texts[0]
    if field.options:
        for wrong in (text for text in texts if text not in dict(field.options)):
            raise InvalidInput(f"{field.label}: {show(wrong)} is not a choice. Choose another.")
        return f"[{','.join(texts)}]" if field.kind == "checkbox" else text
    if field.kind in ("integer", "number"):
        return _number(field, text.strip())
    if field.kind == "json":
        try:
            jsontext.parse(text)
        except InvalidInput as error:
            raise InvalidInput(f"{field.label}: {error}") from None
        return re.sub(r"[\r\n]", " ", text)  # a stored value is one line
    return jsontext.dump(text)


def _texts(field: Field, typed: Typed) -> list[str]:
    return [text.replace("\r\n", "\n") for text in typed.get(field.name, []) if text]


def _read_group(group: Field, typed: Typed) -> str | None:
    if not group.needed:
        leaves = _leaves(group)
        if not any(_texts(leaf, typed) for leaf in leaves):
            return group.blank
        # The defaults of its fields alone do not make a model that may be left out.
        untouched = all(_texts(leaf, typed) == [*filter(None, leaf.initial)] for leaf in leaves)
        if untouched and not group.has_default:
            return group.blank
    values = {inner.key: read(inner, typed) for inner in group.fields}
    pairs = (f"{jsontext.dump(key)}:{value}" for key, value in values.items() if value)
    return f"{{{','.join(pairs)}}}"


def _leaves(field: Field) -> list[Field]:
    if field.kind != "group":
        return [field]
    return [leaf for inner in field.fields for leaf in _leaves(inner)]


def _number(field: Field, text: str) -> str:
    """A browser allows forms that JSON does not, such as 007 and .5."""
    if _NUMBER.fullmatch(text) and math.isfinite(float(text)):
        if field.kind == "number":
            return str(Decimal(text))
        if (number := Decimal(text)) == int(number):
            return str(int(number))
    wanted = "a number, such as 2.5" if field.kind == "number" else "a whole number, such as 3"
    raise InvalidInput(f"{field.label}: {show(text)} does not fit. Write {wanted}.")
