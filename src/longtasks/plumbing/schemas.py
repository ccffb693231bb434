"""Variations on Pydantic's core schemas, which describe how a type is checked and written."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any, cast

from pydantic import BaseModel, GetPydanticSchema, Secret, SecretStr, TypeAdapter
from pydantic_core import SchemaSerializer, SchemaValidator, core_schema
from sqlalchemy.orm.attributes import instance_state

from . import jsontext, rows

Node = dict[str, Any]

_DICTS = ("dict", "frozendict", "ordered-dict", "counter")
_COLLECTIONS = ("list", "tuple", "set", "frozenset", "deque", *_DICTS)
_VALIDATORS = ("function-before", "function-after", "function-wrap")
# Only the host's own serializer knows how to write these.
_OPAQUE = ("function-plain", "is-instance", "json-or-python", "chain")
_NOT_SCHEMAS = ("default", "expected", "members", "metadata")


def nodes(schema: Any) -> Iterator[Node]:
    """Every part of a schema."""
    if isinstance(schema, dict):
        yield schema
        schema = list(schema.values())
    if isinstance(schema, (list, tuple)):
        for part in schema:
            yield from nodes(part)


def rewritten(
    schema: Any, *changes: Callable[[Node], Node], rename: Callable[[str], str] = str
) -> Any:
    """A copy in which each node has been through the changes, the inner ones first."""
    if isinstance(schema, (list, tuple)):
        return type(schema)(rewritten(part, *changes, rename=rename) for part in schema)
    if not isinstance(schema, dict):
        return schema
    if not isinstance(schema.get("type"), str):  # fields by name, say
        return {key: rewritten(part, *changes, rename=rename) for key, part in schema.items()}
    node = dict(schema)
    for key in node.keys() - _NOT_SCHEMAS:
        if key == "serialization":  # it holds nodes, but only looks like one itself
            node[key] = {
                name: rewritten(part, *changes, rename=rename) for name, part in node[key].items()
            }
        else:
            node[key] = rewritten(node[key], *changes, rename=rename)
    ref = node.pop("ref", None)  # what points at the node must reach whatever replaces it
    for change in changes:
        node = change(node)
    return node | {"ref": rename(ref)} if ref else node


def renamed(kind: Any, name_of: Callable[[str, str], str]) -> Any:
    """The same type, but JSON Schema names each model in it by `name_of(module, name)`."""

    def rename(ref: str) -> str:  # module.Name:id[arguments]
        return re.sub(r"^[^:\[]+", lambda path: name_of(*path[0].rpartition(".")[::2]), ref)

    def follow(node: Node) -> Node:
        return node | {key: rename(node[key]) for key in node.keys() & {"schema_ref"}}

    schema = rewritten(TypeAdapter(kind).core_schema, follow, rename=rename)

    class Holder:  # Pydantic takes in the definitions of a class's schema, not of an annotation's
        @classmethod
        def __get_pydantic_core_schema__(cls, *_: object) -> Any:
            return rewritten(schema)

    return Annotated[Any, GetPydanticSchema(lambda _, handler: handler.generate_schema(Holder))]


def validator(schema: Any, *changes: Callable[[Node], Node]) -> SchemaValidator:
    # Pydantic would otherwise take each model's ready validator, which lacks the changes.
    return SchemaValidator(rewritten(schema, *changes), jsontext.CORE_CONFIG, _use_prebuilt=False)


def serializer(schema: Any, *changes: Callable[[Node], Node]) -> SchemaSerializer:
    return SchemaSerializer(rewritten(schema, *changes), jsontext.CORE_CONFIG, _use_prebuilt=False)


def failing_fast(node: Node) -> Node:
    """Stops at a collection's first bad item: the errors of a 1 MB list could take 2 GB."""
    return node | {"fail_fast": True} if node["type"] in _COLLECTIONS else node


def instances_kept(node: Node) -> Node:
    """Pydantic runs a model's own validators on a ready instance again. They get a copy of it."""
    if node["type"] not in _VALIDATORS or not _is_the_hosts(node["function"]["function"]):
        return node
    inner = node
    while inner["type"] in (*_VALIDATORS, "json-or-python"):
        inner = inner.get("schema") or inner["json_schema"]
    name = getattr(node["function"]["function"], "__name__", "")
    if (
        inner["type"] != "model"
        or name not in inner["cls"].__pydantic_decorators__.model_validators
    ):
        return node

    def check(value: Any, handler: Callable[[Any], Any]) -> Any:
        if not isinstance(value, inner["cls"]) or is_table(inner):
            return handler(value)
        handler(_copied(value))
        return value

    python = core_schema.no_info_wrap_validator_function(check, node)
    return cast(Node, core_schema.json_or_python_schema(node, python))


def _copied(value: Any) -> Any:
    """Not `deepcopy`: a field may hold what cannot be copied, such as a file or a connection."""
    if isinstance(value, BaseModel) and not value.model_config.get("table"):
        copy = value.model_copy()
        vars(copy).update(_copied(vars(value)))
        return copy
    if type(value) is dict:
        return {key: _copied(item) for key, item in value.items()}
    return type(value)(map(_copied, value)) if type(value) in (list, set) else value


def sets_as_lists(node: Node) -> Node:
    """Models are written as dicts, which a set cannot hold."""
    if node["type"] not in ("set", "frozenset") or not any(
        part.get("type") in ("model", "dataclass", "definition-ref") for part in nodes(node)
    ):
        return node
    writer = core_schema.wrap_serializer_function_ser_schema(
        lambda items, handler: handler(sorted(items, key=repr)),
        schema=core_schema.list_schema(node["items_schema"]),
    )
    return {"serialization": writer} | node


def iterables_as_lists(node: Node) -> Node:
    """Pydantic makes an `Iterable` an iterator, which is checked late and can be read only once."""
    return node | {"type": "list"} if node["type"] == "generator" else node


def runs_code(node: Node) -> bool:
    return node.get("type") in (*_OPAQUE, *_VALIDATORS) or node.get("custom_init") is True


def may_take_streams(node: Node) -> bool:
    """Pydantic's own code, as for a path, has no use for an open file. The host's may have."""
    if node.get("type") in ("function-plain", *_VALIDATORS) and "function" in node:
        function = node["function"]
        return _is_the_hosts(function["function"] if isinstance(function, dict) else function)
    is_a_stream = node.get("type") == "is-instance" and hasattr(node["cls"], "readline")
    return is_a_stream or node.get("custom_init") is True


def is_union(node: Node) -> bool:
    """One that has a message of its own is part of one of Pydantic's types."""
    return node.get("type") == "union" and "custom_error_type" not in node


def is_secret(node: Node) -> bool:
    writer = node.get("serialization")
    return isinstance(writer, dict) and writer.get("function") in _secret_writers()


@functools.cache
def _secret_writers() -> list[Any]:
    schemas = (TypeAdapter(kind).core_schema for kind in (SecretStr, Secret[int]))
    return [n["serialization"]["function"] for n in nodes(list(schemas)) if "serialization" in n]


# SQLModel's tables


def is_table(node: Node) -> bool:
    return node.get("type") == "model" and bool(node["cls"].model_config.get("table"))


class _Fields:
    """Takes a table's checked fields, since the table's own constructor checks nothing."""


def typed_tables(node: Node) -> Node:
    """Checks and converts the fields of a `table=True` model, like those of any other."""
    if not is_table(node):
        return node
    table = node["cls"]

    def build(fields: Any) -> BaseModel:
        row: BaseModel = table(**vars(fields))
        row.model_fields_set.intersection_update(fields.__pydantic_fields_set__)
        return row

    def retype(row: BaseModel) -> BaseModel:
        fields = rows.columns(row)
        typed: BaseModel = _row_types(table).validate_python(fields, by_name=True, by_alias=False)
        if not instance_state(row).has_identity:  # in a row that is stored, every field is set
            typed.model_fields_set.intersection_update(row.model_fields_set)
        return typed

    def check(value: Any, handler: Callable[[Any], Any]) -> Any:
        return retype(value) if isinstance(value, table) else handler(value)

    plain = {k: v for k, v in node.items() if k != "post_init"}
    plain |= {"cls": _Fields, "custom_init": False}
    built = core_schema.no_info_after_validator_function(build, plain)
    either = core_schema.no_info_wrap_validator_function(check, built)
    return cast(Node, core_schema.json_or_python_schema(built, either))


@functools.cache
def _row_types(table: type[BaseModel]) -> SchemaValidator:
    """Without the validators, which may have run already: a password must not be hashed twice."""
    return validator(TypeAdapter(table).core_schema, unhooked, blank_columns, typed_tables)


def blank_columns(node: Node) -> Node:
    """A row may lack a value in any column, such as one that the database will fill."""
    if not is_table(node):
        return node
    copy: Node = rewritten(node)
    for field in next(n for n in nodes(copy) if n.get("type") == "model-fields")["fields"].values():
        if field["schema"]["type"] != "default":
            field["schema"] = core_schema.with_default_schema(field["schema"], default=None)
        field["schema"]["schema"] = core_schema.nullable_schema(field["schema"]["schema"])
    return copy


# A value's state: what it holds, whatever the host's code does on the way in and out


def unhooked(node: Node) -> Node:
    """Without the host's validators, serializers and exclusions."""
    if node["type"] in _VALIDATORS and _is_the_hosts(node["function"]["function"]):
        inner: Node = node["schema"]
        # A model's validator may be what fills its private attributes, which are not stored.
        if not getattr(inner.get("cls"), "__private_attributes__", None):
            node = inner | {key: node[key] for key in node.keys() & {"serialization"}}
    node = {k: v for k, v in node.items() if not k.startswith("serialization_exclude")}
    writer = node.get("serialization", {}).get("function")
    if writer and (_is_the_hosts(writer) or writer in (float, int)) and node["type"] not in _OPAQUE:
        del node["serialization"]
    if node["type"] == "default" and node.get("default", ...) is None:  # as in `name: str = None`
        node["schema"] = core_schema.nullable_schema(node["schema"])
    return node | {"custom_init": False} if node["type"] == "model" else node


def _is_the_hosts(function: Any) -> bool:
    """Pydantic builds paths, secrets and the like with functions too, and those must stay."""
    function = getattr(function, "func", function)
    module = getattr(function, "__module__", None) or ""
    return not (isinstance(function, type) or module.startswith("pydantic"))


def named_choices(node: Node) -> Node:
    """Writes a union's value beside its class's name: in JSON, a date is also a string."""
    if not is_union(node):
        return node

    def write(value: Any, handler: Callable[[Any], Any]) -> tuple[str, Any]:
        return type(value).__name__, handler(value)

    def read(pair: Any, handler: Callable[[Any], Any]) -> Any:
        name, written = pair
        if type(value := handler(written)).__name__ != name:
            raise ValueError(f"it was stored as a {name}")
        return value

    choices = [choice[0] if isinstance(choice, tuple) else choice for choice in node["choices"]]
    named = core_schema.union_schema(
        [core_schema.no_info_wrap_validator_function(read, choice) for choice in choices],
        serialization=core_schema.wrap_serializer_function_ser_schema(write, schema=node),
    )
    return cast(Node, named)


def dicts_as_pairs(node: Node) -> Node:
    """A key in JSON is a string, from which a tuple or `None` cannot be read back."""
    kind_of_keys = node.get("keys_schema", {}).get("type", "any")
    if node["type"] not in _DICTS or kind_of_keys in ("str", "any"):
        return node
    pair = [node["keys_schema"], node.get("values_schema", core_schema.any_schema())]
    pairs = core_schema.list_schema(core_schema.tuple_schema(pair))
    writer = core_schema.wrap_serializer_function_ser_schema(
        lambda value, handler: handler(list(value.items())), schema=pairs
    )
    its_class: Any = {"type": node["type"]}
    steps = [core_schema.no_info_after_validator_function(dict, pairs), its_class]
    return cast(Node, core_schema.chain_schema(steps, serialization=writer))


def untyped_as(plain: Callable[[Any], Any]) -> Callable[[Node], Node]:
    """What is typed `Any` is promised only as plain JSON values."""
    writer = core_schema.plain_serializer_function_ser_schema(plain)
    return lambda node: {"serialization": writer} | node if node["type"] == "any" else node
