"""A task function's arguments and result, on their way to and from stored JSON."""

import inspect
import typing
from collections.abc import Callable, Mapping
from functools import cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, NotRequired, Union, get_args, get_origin

from pydantic import (
    ConfigDict,
    Field,
    PydanticUserError,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    with_config,
)
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict

from . import jsontext
from .context import Context
from .dependencies import Dependencies, is_dependency
from .errors import ConfigError, InvalidInput, explain, show
from .files import File

_MASK = '"**********"'  # how Pydantic writes a secret
_STORED = {"shelf": None}
_Upload = Annotated[str, WithJsonSchema({"type": "string", "format": "binary"})]


def _holds_files(annotation: Any) -> bool:
    if get_origin(annotation) in (Annotated, Union, UnionType, list):
        return any(map(_holds_files, get_args(annotation)))
    return annotation is File


def _holds_a_list(annotation: Any) -> bool:
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return any(map(_holds_a_list, get_args(annotation)))
    return (get_origin(annotation) or annotation) in (list, set, frozenset, tuple)


class Signature:
    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self.name = name
        try:
            signature = inspect.signature(function, eval_str=True)
        except NameError as error:
            raise ConfigError(f"Task {name}: {error}. Define it above the function.") from None
        parameters = [_annotated(parameter, name) for parameter in signature.parameters.values()]
        self.context = parameters.pop(0).name if parameters and _is_context(parameters[0]) else None
        injected = list(filter(is_dependency, parameters))
        self.dependencies = Dependencies(injected) if injected else None
        if self.dependencies and (needy := self.dependencies.needing_a_request()):
            raise ConfigError(
                f"Task {name}: the dependency {needy} needs a request, and a task has none. "
                "Pass what it reads as an argument."
            )
        self._order = [p.name for p in parameters if p.kind is not p.KEYWORD_ONLY]
        self.parameters = {p.name: p for p in parameters if not is_dependency(p)}
        self.files = [p.name for p in self.parameters.values() if _holds_files(p.annotation)]
        self.lists = [p.name for p in self.parameters.values() if _holds_a_list(p.annotation)]
        returns = signature.return_annotation
        self.returns: Any = Any if returns in (signature.empty, typing.NoReturn) else returns
        try:
            self._arguments: TypeAdapter[dict[str, Any]] = TypeAdapter(self._arguments_type())
            self._result = _adapter(self.returns)
        except PydanticUserError as error:
            raise ConfigError(
                f"Task {name}: its arguments and result must be types that Pydantic can turn "
                f"into JSON, and Context must come first. {error.message.split('. ')[0]}."
            ) from None

    def _arguments_type(self, *, uploads: bool = False) -> Any:
        """A TypedDict, since any name may be a parameter, and some cannot be a model's field."""
        fields: dict[str, Any] = {}
        for name, parameter in self.parameters.items():
            kind, default = parameter.annotation, parameter.default
            if uploads and name in self.files:
                kind = list[_Upload] if name in self.lists else _Upload
            if isinstance(default, FieldInfo):
                kind = Annotated[kind, default]
            elif default is not parameter.empty:
                kind = NotRequired[Annotated[kind, Field(json_schema_extra=_showing(default))]]
            fields[name] = kind
        title = "".join(map(str.capitalize, self.name.replace(".", "_").split("_")))
        arguments = TypedDict(f"{title}Arguments", fields)  # type: ignore[misc]
        return with_config(ConfigDict(extra="forbid", **jsontext.CONFIG))(arguments)

    def documented(self) -> Any:
        """The arguments as a client sends them."""
        return self._arguments_type(uploads=True)

    @cached_property
    def schema(self) -> dict[str, Any]:
        return TypeAdapter(self.documented()).json_schema()

    def takes_text(self, name: str) -> bool:
        schema = self.schema["properties"].get(name, {})
        options = [option.get("items", option) for option in schema.get("anyOf", [schema])]
        return any(option.get("type") == "string" for option in options)

    def by_name(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        named = dict(zip(self._order, args, strict=False))
        if len(named) < len(args) or named.keys() & kwargs.keys():
            raise InvalidInput(f"{self.name} got too many arguments. Pass each once, by name.")
        return named | kwargs

    def validate(self, given: Mapping[str, Any] | bytes) -> dict[str, Any]:
        """Takes Python values, or JSON text."""
        try:
            if isinstance(given, bytes):
                return self._arguments.validate_json(given)
            if self.files and isinstance(given, Mapping):
                given = {**given, **{n: _as_files(given[n]) for n in self.files if n in given}}
            return self._arguments.validate_python(given)
        except ValidationError as error:
            raise self._refusal(error) from None

    def encode(self, values: dict[str, Any], given: Mapping[str, Any] | bytes) -> str:
        """Text from which a worker gets exactly these values."""
        text = jsontext.encode(values, self._arguments)
        if not values or (_MASK not in text and self._settles(text, text)):
            return text
        # Secrets, aliases and validators that change a value each time do not survive being
        # written out, so the worker starts from what the caller gave.
        if isinstance(given, bytes):
            raw = given.translate(None, b"\r\n").decode()  # an event's data is one line
        else:
            uploaded = {name: values[name] for name in self.files if name in values}
            raw = jsontext.encode({**given, **uploaded})
        if self._settles(raw, text) and (_MASK not in raw or self._read(raw) == values):
            return raw
        raise InvalidInput(
            f"The arguments of {self.name} would change when stored as JSON and read back. "
            "Pass secrets, and models that rename or transform fields, as plain values."
        )

    def _read(self, text: str) -> dict[str, Any]:
        return self._arguments.validate_json(text, context=_STORED)

    def _settles(self, text: str, expected: str) -> bool:
        try:
            values = self._read(text)
            again = self._arguments.dump_json(
                values, by_alias=True, round_trip=True, warnings=False
            )
        except ValueError:
            return False
        # Sorted, as a set may be written in another order.
        return again == expected.encode() or sorted(again) == sorted(expected.encode())

    def identity(self, values: dict[str, Any]) -> dict[str, Any]:
        """Equal for equal arguments, whether a default was given or left out."""
        defaults = {n: p.default for n, p in self.parameters.items() if p.default is not p.empty}
        filled = {n: d for n, d in defaults.items() if not isinstance(d, FieldInfo)} | values
        return self._arguments.dump_python(filled, warnings=False)  # type: ignore[no-any-return]

    def decode(self, text: str, shelf: object) -> dict[str, Any]:
        try:
            return self._arguments.validate_json(text, context={"shelf": shelf})
        except ValidationError as error:
            raise self._refusal(error) from None

    def _refusal(self, error: ValidationError) -> InvalidInput:
        reasons = explain(error.errors(), self.parameters)
        return InvalidInput(f"Bad arguments for {self.name}. {reasons}")

    def encode_result(self, value: Any) -> str:
        try:
            checked = self._result.validator.validate_python(value, from_attributes=True)
        except ValidationError as error:
            # The value itself stays out of the message, which a client sees.
            first = error.errors()[0]
            where = ".".join(show(part).strip("'") for part in first["loc"]) or "the result"
            raise InvalidInput(
                f"The result does not fit its type: {where}: {first['msg']}."
            ) from error
        return jsontext.encode(checked, self._result)

    def decode_result(self, text: str, shelf: object) -> Any:
        return self._result.validate_json(text, context={"shelf": shelf}, by_name=True)


def _annotated(parameter: inspect.Parameter, task: str) -> inspect.Parameter:
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise ConfigError(f"Task {task}: {parameter} cannot be passed by name. Name each argument.")
    return (
        parameter.replace(annotation=Any) if parameter.annotation is parameter.empty else parameter
    )


def _is_context(parameter: inspect.Parameter) -> bool:
    return parameter.annotation is Context


def _adapter(annotation: Any) -> TypeAdapter[Any]:
    try:
        return TypeAdapter(annotation or NoneType, config=jsontext.CONFIG)
    except PydanticUserError:  # a model brings its own configuration
        return TypeAdapter(annotation)


def _showing(default: Any) -> Callable[[dict[str, Any]], None]:
    def show_default(schema: dict[str, Any]) -> None:
        if default is not None:
            schema["default"] = jsontext.ANY.dump_python(default, mode="json", fallback=repr)

    return show_default


def _as_files(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return list(map(File.of, value))
    return None if value is None else File.of(value)
