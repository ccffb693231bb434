"""A task function's arguments and result, on their way to and from stored JSON."""

import contextlib
import copy
import inspect
import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Annotated, Any, NamedTuple, NotRequired, get_args, get_origin

from pydantic import (
    ConfigDict,
    GetJsonSchemaHandler,
    PydanticUndefinedAnnotation,
    PydanticUserError,
    ValidationError,
    WithJsonSchema,
    with_config,
)
from pydantic.fields import FieldInfo
from pydantic_core import from_json
from typing_extensions import TypedDict

from ..errors import ConfigError, InvalidInput, explain, show
from ..plumbing import jsontext, schemas, unset
from ..plumbing.codec import Codec
from ..plumbing.form_schema import ForForms
from ..plumbing.jsontext import GIVEN
from . import annotations
from .annotations import bare, holds_a_list
from .context import Context
from .dependencies import Dependencies, is_dependency
from .files import File

_LINE_ENDS = b"\r\n"
_MASK = jsontext.MASK.strip('"')
_Upload = Annotated[str, WithJsonSchema({"type": "string", "format": "binary"})]


def _holds_files(annotation: Any) -> bool:
    kind = bare(annotation)
    return kind is File or (get_origin(kind) is list and [*map(bare, get_args(kind))] == [File])


class FormFields(dict[str, Any]):
    """Arguments that a client sent. As in JSON, a field with an alias goes by that alone."""


class Validated(NamedTuple):
    """Arguments that must not be validated again, which would make their defaults anew."""

    given: Mapping[str, Any] | bytes
    values: dict[str, Any]


class Signature:
    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self.name = name
        parameters, self.returns = annotations.read(function, name)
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
        self.lists = [p.name for p in self.parameters.values() if holds_a_list(p.annotation)]
        try:
            self.codec = codec = Codec(self._arguments_type(), round_trip=True)
            self._documented = Codec(self.documented()) if self.files else codec
            self.result = Codec(self.returns)
            nests_a_file = self._documented.has(lambda node: node.get("cls") is File)
        except PydanticUndefinedAnnotation as error:
            raise ConfigError(
                f"Task {name}: a type of its arguments names {error.name!r}, which is not defined "
                "yet. Define it above the function, or import it outside `if TYPE_CHECKING:`."
            ) from None
        except PydanticUserError as error:
            raise ConfigError(
                f"Task {name}: its arguments and result must be types that Pydantic can turn "
                f"into JSON, and Context must come first. {error.message.split('. ')[0]}."
            ) from None
        if nests_a_file:
            raise ConfigError(
                f"Task {name}: a File is inside another type, where it cannot be uploaded. Give "
                "it a parameter of its own: File, File | None or list[File]."
            )
        self.makes_defaults = codec.has(lambda node: node.get("default_factory"))
        self.has_models = codec.has(lambda node: node.get("type") in ("model", "dataclass"))
        self.has_unions = codec.has(lambda node: node.get("type") in ("union", "tagged-union"))
        self._takes_decimals = codec.has(lambda node: node.get("type") == "decimal")
        self._may_leave_unset = codec.has(
            lambda node: node.get("type") == "model-field" and node["schema"]["type"] == "default"
        )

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
                kind = NotRequired[Annotated[kind, _ShowsDefault(default)]]
            fields[name] = kind
        title = "".join(map(str.capitalize, self.name.replace(".", "_").split("_")))
        arguments = TypedDict(f"{title}Arguments", fields)  # type: ignore[misc]
        return with_config(ConfigDict(extra="forbid", **jsontext.CONFIG))(arguments)

    def documented(self) -> Any:
        """The arguments as a client sends them."""
        return self._arguments_type(uploads=True)

    @cached_property
    def schema(self) -> dict[str, Any]:
        schema = self._documented.adapter.json_schema(schema_generator=ForForms)
        for name in self.files:  # its documented type is a plain upload, as Swagger UI needs
            if annotations.mentions_none(self.parameters[name].annotation):
                schema["properties"][name]["nullable"] = True
        return schema

    @cached_property
    def names(self) -> set[str]:
        """The parameters' names, and the aliases by which clients know them."""
        return {*self.parameters, *self.schema.get("properties", ())}

    def by_name(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        named = dict(zip(self._order, args, strict=False))
        if len(named) < len(args) or named.keys() & kwargs.keys():
            raise InvalidInput(f"{self.name} got too many arguments. Pass each once, by name.")
        return named | kwargs

    def check(self, given: Mapping[str, Any] | bytes) -> tuple[Any, dict[str, Any]]:
        """What a caller gave, in a form that can be validated again, and its values."""
        if self.codec.takes_iterators:
            given = self.codec.taken(given)
        return given, self.validate(given)

    def validate(self, given: Mapping[str, Any] | bytes) -> dict[str, Any]:
        """Takes Python values, or JSON text."""
        try:
            if isinstance(given, bytes):
                values = self.codec.checker.validate_json(self._digits_kept(given))
            else:
                by_name = None if isinstance(given, FormFields) else True
                if self.files and isinstance(given, Mapping):
                    given = {**given, **{n: _as_files(given[n]) for n in self.files if n in given}}
                values = self.codec.checker.validate_python(given, by_name=by_name)
        except ValidationError as error:
            raise self._refusal(error) from None
        return self.codec.listed(values) if self.codec.may_make_iterators else values  # type: ignore[no-any-return]

    def copy_of(self, name: str, values: dict[str, Any]) -> Any:
        """One argument as the function will have it. A change to the copy reaches no task."""
        value = values.get(name, self.parameters[name].default)
        return _as_files(value) if name in self.files else copy.deepcopy(value)

    def with_digits(self, parsed: dict[str, Any]) -> dict[str, Any]:
        """Arguments that were read as part of another document, ready to be written again."""
        return jsontext.with_digits(parsed) if self._takes_decimals else parsed

    def _digits_kept(self, text: bytes) -> bytes:
        return jsontext.quote_long_numbers(text) if self._takes_decimals else text

    def encode(
        self, values: dict[str, Any], given: Mapping[str, Any] | bytes, longest: float = math.inf
    ) -> str:
        """Text from which a worker gets exactly these values, unless it is past `longest`."""
        if not values:
            return "{}"
        shown = self.codec.show(values)
        if self.codec.is_plain or len(shown) > longest:  # the caller will refuse a long one anyway
            return shown
        text = self.codec.exactly(values, shown, [lambda: self._as_given(values, given)])
        if text is None:
            if self.makes_defaults or not isinstance(given, bytes):
                raise InvalidInput(
                    f"The arguments of {self.name} would change when stored as JSON and read "
                    "back. See that the fields of a dataclass or a ready-made model fit their "
                    "types, and that validators accept their own output."
                )
            text = shown + self._as_given(values, given)  # the worker starts where we did
        return unset.noted(text, values) if self._may_leave_unset else text

    def _as_given(self, values: dict[str, Any], given: Mapping[str, Any] | bytes) -> str:
        if isinstance(given, bytes):
            return f"{GIVEN}{self._digits_kept(given).translate(None, _LINE_ENDS).decode()}}}"
        uploaded = {name: values[name] for name in self.files if name in values}
        return f"{GIVEN}{jsontext.exact({**given, **uploaded})}}}"

    def mean_the_same(self, one: Mapping[str, Any], other: bytes) -> bool:
        """False if Python values and their JSON would give the task different arguments."""
        codec = self.codec

        def digest(given: Mapping[str, Any] | bytes, plain: Callable[[Any], Any]) -> str:
            twice = plain(self.validate(given)), plain(self.validate(given))
            return jsontext.digest(jsontext.steady(*twice))

        # Sets compare only as Python values, and untyped values only as JSON.
        views: list[Callable[[Any], Any]] = [codec.python, lambda v: from_json(codec.show(v))]
        with contextlib.suppress(Exception):  # a strict type or a validator may take only JSON
            return any(
                digest(one, plain) == digest(other, plain)
                for plain in ([codec.state] if codec.omits_fields else views)
            )
        return True

    @cached_property
    def secrets(self) -> set[str]:
        """The parameters whose types have a secret anywhere in them."""
        if not self.codec.has(schemas.is_secret):
            return set()
        return {n for n, p in self.parameters.items() if Codec(p.annotation).has(schemas.is_secret)}

    def masked(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Unchecked arguments as they may be shown. An unknown name may be a secret's alias."""
        harmless = self.parameters.keys() - self.secrets if self.secrets else given.keys()
        return {k: v if k in harmless or v is None else _MASK for k, v in given.items()}

    def plain_value(self, name: str, values: dict[str, Any]) -> Any:
        """One argument, the same whether its default was given or left out."""
        default = self.parameters[name].default
        if name not in values and (
            default is inspect.Parameter.empty or isinstance(default, FieldInfo)
        ):
            return None
        return self.codec.python({name: values.get(name, default)}).get(name)

    def decode(self, text: str, chunks: object) -> dict[str, Any]:
        try:
            values: dict[str, Any] = self.codec.decode(text, chunks)
        except ValidationError as error:
            raise self._refusal(error) from None
        if "\n" in text:
            unset.restore(text, values)
        return values

    def _refusal(self, error: ValidationError) -> InvalidInput:
        errors: Any
        if error.error_count() < 100:
            errors = error.errors()
        else:  # unknown names by the thousand: only the first few become Python objects
            text = error.json(include_url=False, include_context=False, include_input=False)
            errors = [{"input": ..., **e} for e in from_json(text[:5000], allow_partial=True)[:-1]]
        reasons = explain(errors, self.parameters)
        return InvalidInput(f"Bad arguments for {self.name}. {reasons}")


def encode_result(codec: Codec, value: object) -> str:
    try:
        checked = codec.checker.validate_python(codec.taken(value), from_attributes=True)
    except ValidationError as error:
        # The value itself stays out of the message, which a client sees.
        first = error.errors()[0]
        where = ".".join(show(part).strip("'") for part in first["loc"]) or "the result"
        raise InvalidInput(
            f"The result does not fit its type: {where}: {first['msg'].rstrip('.')}."
        ) from error
    return codec.encode(checked)


def _is_context(parameter: inspect.Parameter) -> bool:
    return bare(parameter.annotation) is Context and not is_dependency(parameter)


class _ShowsDefault:
    """Not `json_schema_extra`, which Pydantic may be unable to combine with the user's own."""

    def __init__(self, default: object) -> None:
        self._default = default

    def __get_pydantic_json_schema__(self, core: Any, handler: GetJsonSchemaHandler) -> Any:
        if self._default is None:
            return handler(core)
        shown = jsontext.ANY.dump_python(self._default, mode="json", fallback=repr)
        return handler(core) | {"default": shown}


def _as_files(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return list(map(File.of, value))
    return None if value is None else File.of(value)
