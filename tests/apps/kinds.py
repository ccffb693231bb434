"""For each type that people annotate with, a task in each executor that gives its argument back."""

import dataclasses
import enum
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, NewType, NotRequired
from uuid import UUID, uuid4

import pydantic
import sqlmodel
from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    HttpUrl,
    PlainSerializer,
    RootModel,
    Secret,
    SecretBytes,
    SecretStr,
)
from pydantic.alias_generators import to_camel
from sqlalchemy.orm import registry
from typing_extensions import TypeAliasType, TypedDict

from longtasks import LongTasks

tasks = LongTasks()


class Colour(enum.StrEnum):
    RED = "red"
    BLUE = "blue"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


@dataclasses.dataclass
class Point:
    x: float
    raw: bytes


@pydantic.dataclasses.dataclass
class Span:
    length: timedelta


class Pair(NamedTuple):
    day: date
    amount: Decimal


class Row(TypedDict):
    id: UUID
    note: NotRequired[str]


class Patch(BaseModel, alias_generator=to_camel):
    first_name: str | None = None
    age: int | None = None


class Login(BaseModel):
    password: SecretStr
    id: UUID = Field(default_factory=uuid4)


class Account(BaseModel):
    """None of its fields could be read back from what it shows."""

    digest: Annotated[str, AfterValidator(lambda text: f"#{text}")]
    internal: int = Field(exclude=True)
    balance: Annotated[Decimal, PlainSerializer(lambda amount: f"{amount:.0f}")]
    id: UUID = Field(default_factory=uuid4)


class Cat(BaseModel):
    name: str


class Dog(BaseModel):
    name: str


class Pin(BaseModel, frozen=True):
    number: int | None


class Tree(BaseModel):
    value: date | str
    below: list["Tree"] = []


class Table(sqlmodel.SQLModel, registry=registry()):
    pass


class Invoice(Table, table=True):
    id: int | None = sqlmodel.Field(None, primary_key=True)
    due: date
    total: Decimal


class Batch(BaseModel):
    invoices: list[Invoice]


KINDS = {
    "int": int,
    "float": float,
    "str": str,
    "bytes": bytes,
    "decimal": Decimal,
    "uuid": UUID,
    "date": date,
    "datetime": datetime,
    "time": time,
    "timedelta": timedelta,
    "enums": tuple[Colour, Level],
    "literal": Literal["a", 1, None],
    "number": int | float | bool | None,
    "text_or": str | date | UUID | Decimal | bytes | Colour | Path,
    "pet": Cat | Dog,
    "secret": SecretStr,
    "secrets": tuple[SecretBytes, Secret[date], set[SecretStr]],
    "set": frozenset[tuple[int, str]],
    "pins": frozenset[Pin],
    "keys": tuple[dict[int, str], dict[UUID, int], dict[date, bool], dict[Colour, int]],
    "mixed_keys": dict[int | str, int],
    "odd_keys": tuple[
        Counter[str | None],
        OrderedDict[tuple[int, date], Decimal],
        defaultdict[date | None, list[int]],
        Mapping[Pin, int],
    ],
    "abstract": tuple[Sequence[date], Mapping[str, Decimal], deque[int]],
    "constrained": Annotated[int, Field(gt=0, strict=True)],
    "addresses": tuple[HttpUrl, IPv4Address, Path],
    "alias": TypeAliasType("Days", list[NewType("Day", date)]),
    "classes": tuple[Point, Span, Pair, Row, RootModel[list[date]]],
    "patch": list[Patch],
    "login": Login,
    "account": Account,
    "tree": Tree,
    "table": Invoice,
    "tables": Batch,
}


def describe(value):
    """Tells apart what `==` does not, such as classes, offsets and digits."""
    kind = type(value).__name__
    if isinstance(value, BaseModel):
        return f"{kind}{describe({n: getattr(value, n) for n in type(value).model_fields})}"
    if dataclasses.is_dataclass(value):
        return f"{kind}{describe(vars(value))}"
    if isinstance(value, (Secret, SecretStr, SecretBytes)):
        return f"{kind}({describe(value.get_secret_value())})"
    if isinstance(value, dict):
        return f"{{{', '.join(sorted(map(describe, value.items())))}}}"
    if isinstance(value, (list, tuple, deque, set, frozenset)):
        order = sorted if isinstance(value, (set, frozenset)) else list
        return f"{kind}({', '.join(order(map(describe, value)))})"
    return f"{kind}({value.isoformat()})" if isinstance(value, (datetime, time)) else repr(value)


def _declare(label, kind, executor):
    def plain(value):
        return describe(value), value

    async def coroutine(value):
        return plain(value)

    function = coroutine if executor == "async" else plain
    function.__name__ = function.__qualname__ = f"{label}_{executor}"
    function.__annotations__ = {"value": kind, "return": tuple[str, kind]}
    globals()[function.__name__] = task = tasks.task(function, executor=executor, expose=True)
    return task


EXECUTORS = ("async", "thread", "process")
ECHOES = {label: [_declare(label, kind, e) for e in EXECUTORS] for label, kind in KINDS.items()}
