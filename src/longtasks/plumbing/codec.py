"""One type's values, to and from stored JSON.

The first line of the text is what people are shown. If the value could not be read back from it
(a masked secret, an excluded field, a validator that changes what it is given), the last line has
the value in another form, and is never shown.
"""

import contextlib
import functools
from collections.abc import Callable, Sequence
from functools import cached_property
from types import NoneType
from typing import Any, NewType, cast

from pydantic import TypeAdapter
from pydantic_core import SchemaSerializer, SchemaValidator

from ..errors import InvalidInput
from . import jsontext, nested, schemas
from .jsontext import FIELDS, GIVEN, STATE

Form = Callable[[], str]  # makes a last line, or "" if the first is enough
_PLAIN = {
    *("none", "bool", "int", "float", "str"),
    *("list", "nullable", "typed-dict", "typed-dict-field"),
}
_CHANGING = {
    *("serialization", "serialization_alias", "validation_alias", "serialization_exclude"),
    *("serialization_exclude_if", "strip_whitespace", "to_lower", "to_upper", "alias_generator"),
    *("str_strip_whitespace", "str_to_lower", "str_to_upper"),
}


class Codec:
    """With `round_trip`, values are shown as they would be sent: without computed fields."""

    def __init__(self, annotation: Any, *, round_trip: bool = False) -> None:
        # The NewType lets the configuration reach a dataclass or a TypedDict. A model has its own.
        wrapped = cast(Any, NewType)("Value", annotation or NoneType)
        self.adapter: TypeAdapter[Any] = TypeAdapter(wrapped, config=jsontext.CONFIG)
        self._round_trip, self._untyped = round_trip, annotation is Any

    @cached_property
    def _schema(self) -> Any:
        self.adapter.rebuild()  # a model may name a class that was defined after the task
        schema = self.adapter.core_schema
        if any(node.get("type") == "generator" for node in schemas.nodes(schema)):
            schema = schemas.rewritten(schema, schemas.iterables_as_lists)
            self.adapter.validator = schemas.validator(schema)
            self.adapter.serializer = schemas.serializer(schema)
        return schema

    def has(self, test: Callable[[schemas.Node], object]) -> bool:
        """True if any part of the type's schema passes the test."""
        return any(map(test, schemas.nodes(self._schema)))

    @cached_property
    def omits_fields(self) -> bool:
        return self.has(lambda n: n.get("serialization_exclude") or "serialization_exclude_if" in n)

    @cached_property
    def is_plain(self) -> bool:
        """Whether it has only JSON's own types, so that a checked value surely reads back."""
        return not self.has(
            lambda node: (
                not node.keys().isdisjoint(_CHANGING)
                or (isinstance(node.get("type"), str) and node["type"] not in _PLAIN)
            )
        )

    @cached_property
    def checker(self) -> SchemaValidator:
        """For values that come from outside."""
        changes = schemas.failing_fast, schemas.instances_kept, schemas.typed_tables
        return schemas.validator(self._schema, *changes)

    def listed(self, value: Any) -> Any:
        """In a form that can be read more than once, as by each choice of a union."""
        if not self.takes_iterators:
            return value
        return nested.listed(value, streams=not self._may_take_streams)

    def taken(self, value: Any) -> Any:
        """`listed`, for a value that is still to be checked."""
        value = self.listed(value)
        if self._could_empty_streams and any(map(nested.is_stream, nested.objects_in(value))):
            raise InvalidInput(nested.OPEN_FILE)
        return value

    @cached_property
    def _may_take_streams(self) -> bool:
        return self.has(schemas.may_take_streams)

    @cached_property
    def _could_empty_streams(self) -> bool:
        """Where `show` would not notice: in a union's first choice, in the second check that finds
        made defaults, or in a field that is not shown."""
        checks_twice = self.has(lambda node: schemas.is_union(node) or node.get("default_factory"))
        return self.omits_fields or (self._may_take_streams and checks_twice)

    @cached_property
    def takes_iterators(self) -> bool:
        return not self.is_plain or self.has(lambda node: node.get("type") == "list")

    @cached_property
    def may_make_iterators(self) -> bool:
        return self.has(lambda node: schemas.runs_code(node) or node.get("default_factory"))

    def encode(self, value: Any) -> str:
        """Text from which `decode` gives the checked value back, as far as its type allows."""
        shown = self.show(value := self.listed(value) if self.may_make_iterators else value)
        if value is None or self.is_plain or (self._untyped and jsontext.MASK not in shown):
            return shown
        # A type that cannot be read back at all still serves clients, who get what is shown.
        return self.exactly(value, shown) or shown

    def show(self, value: Any) -> str:
        return jsontext.encode(value, self.adapter, self._write, self._round_trip, self.is_plain)

    def exactly(self, value: Any, shown: str, others: Sequence[Form] = ()) -> str | None:
        """`shown` with the first form that is seen to give the value back, if there is one."""
        if self._gives(shown, value, self._same):
            return shown
        forms: list[Form] = [
            lambda: f"{FIELDS}{jsontext.exact(value, self._write)}}}",
            *others,
            # Last, because the type's validators do not see it again, even after a deploy.
            lambda: f"{STATE}{jsontext.exact(value, self._state.to_python)}}}",
        ]
        texts = []
        for form in forms:
            with contextlib.suppress(Exception):  # the host's serializers may raise anything
                texts.append(shown + form())
                if self._gives(texts[-1], value, self._same):
                    return texts[-1]
        for text in shown, *texts:
            if self._gives(text, value, self._alike):
                return text
        # A row inside a ready-made model was never checked, so it gets its types only when read.
        if texts and self.has(schemas.is_table) and self._gives(texts[-1], value, lambda *_: True):
            return texts[-1]
        return None

    def decode(self, text: str, chunks: object) -> Any:
        context = {"chunks": chunks}
        if "\n" not in text:
            return self._reader.validate_json(text, context=context)
        if given := text.partition(GIVEN)[2]:
            return self._reader.validate_json(given[:-1], context=context)
        by_name: dict[str, Any] = {"context": context, "by_name": True, "by_alias": False}
        if state := text.partition(STATE)[2]:
            return self._state_reader.validate_json(state[:-1], strict=False, **by_name)
        return self._reader.validate_json(text.partition(FIELDS)[2][:-1], **by_name)

    def python(self, value: Any) -> Any:
        return self._write(value, warnings=False)

    def _write(self, value: Any, **options: Any) -> Any:
        try:
            return self.adapter.dump_python(value, **options)
        except TypeError:  # it has a set of models
            return self._listing.to_python(value, **options)

    def state(self, value: Any) -> Any:
        """Plain Python values with all that the value holds, to compare it by."""
        return self._state.to_python(value, by_alias=False, round_trip=True, warnings=False)

    def _gives(self, text: str, value: Any, same: Callable[[Any, Any], bool]) -> bool:
        try:
            return same(self.decode(text, None), value)
        except Exception:  # a validator that is given its own output may raise anything
            return False

    def _same(self, one: Any, other: Any) -> bool:
        try:
            if not self._equality_misleads and one == other:
                return True
        except Exception:  # an array, say, has no plain equality
            pass
        # Files and untyped values never come back equal, though they hold the same.
        return bool(self.state(one) == self.state(other))

    def _alike(self, one: Any, other: Any) -> bool:
        """The most that can be asked of a class without equality: it is written the same."""
        pair = one, other
        return not self.omits_fields and (
            len({jsontext.exact(value, self._write) for value in pair}) == 1
            or len({jsontext.digest(self.python(value)) for value in pair}) == 1
        )

    @cached_property
    def _equality_misleads(self) -> bool:
        """An enum's member may equal a string or a number that the same union allows."""
        return self.has(lambda n: n.get("type") == "union") and self.has(lambda n: "members" in n)

    @cached_property
    def _reader(self) -> Any:
        if not self.has(schemas.is_table):
            return self.adapter.validator
        return schemas.validator(self._schema, schemas.blank_columns, schemas.typed_tables)

    @cached_property
    def _listing(self) -> SchemaSerializer:
        return schemas.serializer(self._schema, schemas.sets_as_lists)

    @cached_property
    def _state_schema(self) -> Any:
        plain = functools.partial(
            jsontext.revealed, by_alias=not self._round_trip, round_trip=self._round_trip
        )
        changes = schemas.unhooked, schemas.named_choices, schemas.dicts_as_pairs
        return schemas.rewritten(self._schema, *changes, schemas.untyped_as(plain))

    @cached_property
    def _state(self) -> SchemaSerializer:
        return schemas.serializer(self._state_schema, schemas.sets_as_lists)

    @cached_property
    def _state_reader(self) -> SchemaValidator:
        return schemas.validator(self._state_schema, schemas.blank_columns, schemas.typed_tables)
