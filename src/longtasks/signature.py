"""A task function's arguments and result, on their way to and from stored JSON."""

import contextlib
import inspect
import typing
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, NewType, NotRequired, Union, get_args, get_origin

from fastapi import UploadFile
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
from pydantic_core import SchemaValidator, from_json
from typing_extensions import TypedDict

from . import jsontext
from .context import Context
from .dependencies import Dependencies, is_dependency
from .errors import ConfigError, InvalidInput, explain, show
from .files import File
from .jsontext import FIELDS, GIVEN

_COLLECTIONS = ("list", "tuple", "set", "frozenset", "deque", "dict")
_LINE_ENDS = b"\r\n"
_Upload = Annotated[str, WithJsonSchema({"type": "string", "format": "binary"})]


def _bare(annotation: Any) -> Any:
    """Without `Annotated` and `| None`."""
    if get_origin(annotation) is Annotated:
        return _bare(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        others = [option for option in get_args(annotation) if option is not NoneType]
        return _bare(others[0]) if len(others) == 1 else annotation
    return annotation


def _holds_files(annotation: Any) -> bool:
    kind = _bare(annotation)
    return kind is File or (get_origin(kind) is list and get_args(kind) == (File,))


def _nodes(schema: Any) -> Iterator[dict[str, Any]]:
    """Every part of one of Pydantic's core schemas."""
    if isinstance(schema, dict):
        yield schema
        schema = list(schema.values())
    if isinstance(schema, (list, tuple)):
        for part in schema:
            yield from _nodes(part)


def _failing_fast(schema: Any) -> Any:
    if isinstance(schema, (list, tuple)):
        return type(schema)(map(_failing_fast, schema))
    if not isinstance(schema, dict):
        return schema
    kind = schema.get("type")
    kept = ("default", "expected", "members", "metadata") if isinstance(kind, str) else ()
    copy = {key: part if key in kept else _failing_fast(part) for key, part in schema.items()}
    return copy | {"fail_fast": True} if kind in _COLLECTIONS else copy


def _uses(adapter: TypeAdapter[Any], key: str) -> bool:
    return any(node.get(key) for node in _nodes(adapter.core_schema))


def _is_one_way(node: dict[str, Any]) -> bool:
    """True if Pydantic writes it in a form that it does not read."""
    renamed = node.get("serialization_alias") != node.get("validation_alias")
    return renamed or bool(node.get("computed_fields")) or node.get("type") == "json"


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
            self._arguments: TypeAdapter[dict[str, Any]] = _adapter(self._arguments_type())
            self._documented = _adapter(self.documented()) if self.files else self._arguments
            self._result = _adapter(self.returns)
        except PydanticUserError as error:
            raise ConfigError(
                f"Task {name}: its arguments and result must be types that Pydantic can turn "
                f"into JSON, and Context must come first. {error.message.split('. ')[0]}."
            ) from None
        if any(node.get("cls") is File for node in _nodes(self._documented.core_schema)):
            raise ConfigError(
                f"Task {name}: a File is inside another type, where it cannot be uploaded. Give "
                "it a parameter of its own: File, File | None or list[File]."
            )
        self._omits_fields = _uses(self._arguments, "serialization_exclude")
        self._makes_defaults = _uses(self._arguments, "default_factory")
        self._takes_decimals = any(
            node.get("type") == "decimal" for node in _nodes(self._arguments.core_schema)
        )
        self._shown_differs = any(map(_is_one_way, _nodes(self._result.core_schema)))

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
        return self._documented.json_schema()

    def by_name(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        named = dict(zip(self._order, args, strict=False))
        if len(named) < len(args) or named.keys() & kwargs.keys():
            raise InvalidInput(f"{self.name} got too many arguments. Pass each once, by name.")
        return named | kwargs

    def validate(self, given: Mapping[str, Any] | bytes) -> dict[str, Any]:
        """Takes Python values, or JSON text."""
        try:
            if isinstance(given, bytes):
                return self._checker.validate_json(self._digits_kept(given))  # type: ignore[no-any-return]
            if self.files and isinstance(given, Mapping):
                given = {**given, **{n: _as_files(given[n]) for n in self.files if n in given}}
            return self._checker.validate_python(given, by_name=True)  # type: ignore[no-any-return]
        except ValidationError as error:
            raise self._refusal(error) from None

    @cached_property
    def _checker(self) -> SchemaValidator:
        """Stops at a collection's first bad item: the errors of a 1 MB list could take 2 GB."""
        return SchemaValidator(_failing_fast(self._arguments.core_schema), _use_prebuilt=False)

    def _digits_kept(self, text: bytes) -> bytes:
        return jsontext.quote_long_numbers(text) if self._takes_decimals else text

    def encode(self, values: dict[str, Any], given: Mapping[str, Any] | bytes) -> str:
        """Text from which a worker gets exactly these values."""
        text = jsontext.encode(values, self._arguments, round_trip=True)
        if not values or self._gives(text, values):
            return text
        # Secrets, aliases and validators that change a value each time do not survive being
        # written out, so the worker starts from the fields, or from what the caller gave.
        if isinstance(given, bytes):
            return f"{text}{GIVEN}{self._digits_kept(given).translate(None, _LINE_ENDS).decode()}}}"
        uploaded = {name: values[name] for name in self.files if name in values}
        for start, value, adapter in (
            (FIELDS, values, self._arguments),
            (GIVEN, {**given, **uploaded}, jsontext.ANY),
        ):
            with contextlib.suppress(ValueError):
                if self._gives(both := f"{text}{start}{jsontext.exact(value, adapter)}}}", values):
                    return both
        raise InvalidInput(
            f"The arguments of {self.name} would change when stored as JSON and read back. "
            "Pass a model that leaves out or transforms fields as a plain dict."
        )

    def _gives(self, text: str, values: dict[str, Any]) -> bool:
        try:
            again = jsontext.read(self._arguments, text, None)
            with contextlib.suppress(Exception):  # an array, say, has no plain equality
                if again == values:
                    return True
            if self._omits_fields:
                return False
            # Files and untyped values come back equal only as JSON, and sets in another order.
            pair = again, values
            return len({jsontext.exact(v, self._arguments) for v in pair}) == 1 or (
                len({jsontext.digest(self._python(v)) for v in pair}) == 1
            )
        except ValueError:
            return False

    def _python(self, values: dict[str, Any]) -> dict[str, Any]:
        return self._arguments.dump_python(values, warnings=False)  # type: ignore[no-any-return]

    def identity(
        self, values: dict[str, Any], given: Mapping[str, Any] | bytes | None = None
    ) -> dict[str, Any]:
        """Equal for equal arguments, whether a default was given or left out."""
        defaults = {n: p.default for n, p in self.parameters.items() if p.default is not p.empty}
        filled = {n: d for n, d in defaults.items() if not isinstance(d, FieldInfo)}
        identity = self._python(filled | values)
        if self._makes_defaults and given is not None:  # a new id or time is no other argument
            return jsontext.steady(identity, self._python(filled | self.validate(given)))  # type: ignore[no-any-return]
        return identity

    def decode(self, text: str, shelf: object) -> dict[str, Any]:
        try:
            return jsontext.read(self._arguments, text, shelf)  # type: ignore[no-any-return]
        except ValidationError as error:
            raise self._refusal(error) from None

    def _refusal(self, error: ValidationError) -> InvalidInput:
        errors: Any
        if error.error_count() < 100:
            errors = error.errors()
        else:  # unknown names by the thousand: only the first few become Python objects
            text = error.json(include_url=False, include_context=False, include_input=False)
            errors = [{"input": ..., **e} for e in from_json(text[:5000], allow_partial=True)[:-1]]
        reasons = explain(errors, self.parameters)
        return InvalidInput(f"Bad arguments for {self.name}. {reasons}")

    def encode_result(self, value: Any) -> str:
        try:
            checked = self._result.validator.validate_python(value, from_attributes=True)
        except ValidationError as error:
            # The value itself stays out of the message, which a client sees.
            first = error.errors()[0]
            where = ".".join(show(part).strip("'") for part in first["loc"]) or "the result"
            raise InvalidInput(
                f"The result does not fit its type: {where}: {first['msg'].rstrip('.')}."
            ) from error
        text = jsontext.encode(checked, self._result)
        # An untyped result is read back as plain JSON, so what is shown is all there is to it.
        if self._shown_differs or (jsontext.MASK in text and self.returns is not Any):
            return f"{text}{FIELDS}{jsontext.exact(checked, self._result)}}}"
        return text

    def decode_result(self, text: str, shelf: object) -> Any:
        return jsontext.read(self._result, text, shelf)


def _annotated(parameter: inspect.Parameter, task: str) -> inspect.Parameter:
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise ConfigError(f"Task {task}: {parameter} cannot be passed by name. Name each argument.")
    if parameter.name == "ctx" and parameter.annotation is parameter.empty:
        raise ConfigError(f"Task {task}: ctx would be an argument. Annotate it: `ctx: Context`.")
    if _bare(parameter.annotation) is UploadFile:
        raise ConfigError(f"Task {task}: an UploadFile ends with its request. Use longtasks.File.")
    return (
        parameter.replace(annotation=Any) if parameter.annotation is parameter.empty else parameter
    )


def _is_context(parameter: inspect.Parameter) -> bool:
    return parameter.annotation is Context


def _adapter(annotation: Any) -> TypeAdapter[Any]:
    # The NewType lets the configuration reach a dataclass or a TypedDict; a model keeps its own.
    wrapped = typing.cast(Any, NewType)("Value", annotation or NoneType)
    return TypeAdapter(wrapped, config=jsontext.CONFIG)


def _showing(default: Any) -> Callable[[dict[str, Any]], None]:
    def show_default(schema: dict[str, Any]) -> None:
        if default is not None:
            schema["default"] = jsontext.ANY.dump_python(default, mode="json", fallback=repr)

    return show_default


def _as_files(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return list(map(File.of, value))
    return None if value is None else File.of(value)
