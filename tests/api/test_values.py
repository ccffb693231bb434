"""Arguments and results of the types that people write, from Python and over HTTP."""

from __future__ import annotations

import dataclasses
import enum
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal
from uuid import UUID, uuid4

import pytest
from pydantic import (
    AfterValidator,
    AliasGenerator,
    BaseModel,
    Field,
    Json,
    Secret,
    SecretBytes,
    SecretStr,
    StrictInt,
    computed_field,
)
from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict

from longtasks import ConfigError, Context, File

from ..conftest import sqlite_only
from ..support.processes import ADMIN
from .support import JSON, problem, start


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Point:
    x: int
    tags: frozenset[str]
    raw: bytes


class Row(TypedDict):
    day: date


class Tree(BaseModel):
    below: list[Tree] = []


class Camel(BaseModel, alias_generator=to_camel, extra="forbid"):
    first_name: str


class CamelOut(BaseModel, alias_generator=AliasGenerator(serialization_alias=to_camel)):
    first_name: str


class ReadAs(BaseModel):
    name: str = Field("nobody", validation_alias="n")


class Square(BaseModel, extra="forbid"):
    side: int

    @computed_field
    def area(self) -> int:
        return self.side**2


class Login(BaseModel):
    password: SecretStr
    pins: list[Secret[int]] = []


class Blob(BaseModel):
    text: bytes


class Embedded(BaseModel):
    data: Json[list[int]]


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"


class Order(BaseModel):
    item: str
    id: UUID = Field(default_factory=uuid4)


class Private(BaseModel):
    note: str = Field("", exclude=True)


class Reversed(BaseModel):
    text: Annotated[str, AfterValidator(lambda text: text[::-1])]


MASK, SAME = "**********", object()
INDIA = timezone(timedelta(hours=5.5))
ID = uuid4()
# The type, a value, its JSON in a request, and its JSON in an answer.
CASES = [
    (int, 2**70, 2**70, SAME),
    (float, 0.1 + 0.2, 0.30000000000000004, SAME),
    (str, 'a\0\n"\u2028é😀', 'a\0\n"\u2028é😀', SAME),
    (str, MASK, MASK, SAME),
    (bytes, b"\0\xff\xfe", "AP_-", SAME),
    (Decimal, Decimal("1.10"), "1.10", SAME),
    (Decimal, Decimal("12345678901234567890.123"), "12345678901234567890.123", SAME),
    (datetime, datetime(2027, 1, 1, 9, 0, 0, 5, INDIA), "2027-01-01T09:00:00.000005+05:30", SAME),
    (timedelta, timedelta(hours=1.5), "PT1H30M", SAME),
    (UUID, ID, str(ID), SAME),
    (PurePosixPath, PurePosixPath("a/b"), "a/b", SAME),
    (Colour, Colour.RED, "red", SAME),
    (set[int], {8}, [8], SAME),
    (tuple[int, str], (1, "a"), [1, "a"], SAME),
    (dict[int, date], {1: date(2027, 1, 1)}, {"1": "2027-01-01"}, SAME),
    (int | str, "1", "1", SAME),
    (StrictInt | None, None, None, SAME),
    (Point, Point(1, frozenset("a"), b"\xff"), {"x": 1, "tags": ["a"], "raw": "_w=="}, SAME),
    (Row, {"day": date(2027, 1, 1)}, {"day": "2027-01-01"}, SAME),
    (Tree, Tree(below=[Tree()]), {"below": [{"below": []}]}, SAME),
    (Annotated[Cat | Dog, Field(discriminator="kind")], Dog(), {"kind": "dog"}, SAME),
    (Blob, Blob(text=b"hi"), {"text": "hi"}, SAME),  # a model has its own way with bytes
    (Camel, Camel(firstName="A"), {"firstName": "A"}, SAME),
    (CamelOut, CamelOut(first_name="A"), {"first_name": "A"}, {"firstName": "A"}),
    (ReadAs, ReadAs(n="A"), {"n": "A"}, {"name": "A"}),
    (Square, Square(side=3), {"side": 3}, {"side": 3, "area": 9}),
    (Embedded, Embedded(data="[1]"), {"data": "[1]"}, {"data": [1]}),
    (SecretStr, SecretStr("hunter2"), "hunter2", MASK),
    (SecretBytes, SecretBytes(b"\xffhunter2"), "_2h1bnRlcjI=", MASK),
    (
        list[Login],
        [Login(password="hunter2", pins=[1])],
        [{"password": "hunter2", "pins": [1]}],
        [{"password": MASK, "pins": [MASK]}],
    ),
]


def identity_task(tasks, name, kind, returns=None):
    received = []

    async def function(value):
        received.append(value)
        return value if returns is None else None

    function.__annotations__ = {"value": kind, "return": returns or kind}
    return tasks.task(function, name=name, expose=True), received


async def test_values_reach_the_task_and_come_back_unchanged(client, tasks):
    for number, (kind, value, sent, answered) in enumerate(CASES):
        task, received = identity_task(tasks, f"case{number}", kind)
        results = [await (await task.enqueue(value)).result()]
        ended = await start(client, task.name, {"value": sent}, wait=60, headers=ADMIN)
        assert ended["result"] == (sent if answered is SAME else answered), kind
        assert (await client.get(f"{ended['url']}/result")).json() == ended["result"]
        assert "hunter2" not in str(ended)
        results.append(await tasks.handle(ended["id"]).result())
        assert received + results == [value] * 4, kind
        assert {type(got) for got in received + results} == {type(value)}, kind
    assert (await client.get("/openapi.json")).status_code == 200


@sqlite_only
async def test_a_validator_changes_an_argument_once(client, tasks):
    for name, change, sent, expected in (
        ("doubled", lambda n: n * 2, "ab", "abab"),
        ("turned", lambda text: text[::-1], "ab", "ba"),
    ):
        kind = Annotated[str, AfterValidator(change)]
        task, received = identity_task(tasks, name, kind, returns=Any)
        await (await task.enqueue(sent)).result()
        await start(client, name, {"value": sent}, wait=60)
        assert received == [expected] * 2


@sqlite_only
async def test_a_model_that_omits_or_changes_a_field_arrives_as_it_was_sent(client, tasks):
    for model, fields in (Private, {"note": "mine"}), (Reversed, {"text": "ab"}):
        task, received = identity_task(tasks, model.__name__, model, returns=Any)
        await (await task.enqueue(model(**fields))).result()
        await (await task.enqueue(fields)).result()
        await start(client, task.name, {"value": fields}, wait=60)
        assert received == [model(**fields)] * 3


@sqlite_only
async def test_defaults_constraints_aliases_and_awkward_names(client, tasks):
    @tasks.task(expose=True)
    async def odd(
        ctx: Context,
        json: int,
        self: str,
        schema: list[int] = Field(default_factory=list),  # noqa: B008
        model_config: int = Field(3, gt=0),
        *,
        from_: Annotated[str, Field(alias="from")] = "here",
        _private: date = date(2027, 1, 1),
    ) -> list[Any]:
        return [json, self, schema, model_config, from_, _private]

    expected = [1, "s", [], 3, "here", "2027-01-01"]
    assert await (await odd.enqueue(json=1, self="s")).result() == expected
    assert (await start(client, "odd", {"json": 1, "self": "s"}, wait=60))["result"] == expected
    given = {"json": 1, "self": "s", "schema": [2], "from": "there", "_private": "2028-01-01"}
    ended = await start(client, "odd", given, wait=60)
    assert ended["result"] == [1, "s", [2], 3, "there", "2028-01-01"]
    assert (await (await odd.enqueue(1, "s", from_="there")).result())[4] == "there"
    response = await client.post("/tasks/odd", json=given | {"model_config": 0})
    assert "greater than 0" in problem(response, 422)


@sqlite_only
async def test_untyped_values_arrive_as_json(client, tasks):
    task, received = identity_task(tasks, "untyped", dict[str, Any])
    moment = datetime(2027, 1, 1, tzinfo=UTC)
    await (await task.enqueue({"pair": (1, 2), "at": moment, "set": {"b", "a", "c"}})).result()
    assert sorted(received[0].pop("set")) == ["a", "b", "c"]
    assert received == [{"pair": [1, 2], "at": "2027-01-01T00:00:00Z"}]


@sqlite_only
async def test_a_decimal_sent_as_a_number_loses_no_digit(client, tasks):
    _, received = identity_task(tasks, "pay", Decimal)
    for number in "0.1", "19.99", "12345678901234567890.123":
        response = await client.post(
            "/tasks/pay?wait=60", content=f'{{"value": {number}}}', headers=JSON
        )
        assert (response.status_code, received.pop()) == (202, Decimal(number))


@sqlite_only
async def test_a_default_that_is_made_anew_is_no_other_argument(client, tasks):
    identity_task(tasks, "order", Order)

    async def post(**order):
        key = {"Idempotency-Key": "0123456789abcdef"}
        return await client.post("/tasks/order", json={"value": order}, headers=key)

    first = await post(item="tea")
    assert (await post(item="tea")).json().get("id") == first.json()["id"]
    problem(await post(item="coffee"), 422)
    problem(await post(item="tea", id=str(ID)), 422)


@sqlite_only
async def test_secrets_tell_tasks_apart(tasks):
    @tasks.task(unique=True)
    async def sign_in(password: SecretStr) -> None: ...

    ids = [(await sign_in.enqueue(SecretStr(text))).id for text in "aab"]
    assert ids[0] == ids[1] != ids[2]


def _holding_itself():
    value = []
    value.append(value)
    return value


async def test_a_result_that_is_not_json_fails_once_and_breaks_no_read(as_admin, tasks):
    deep = 0
    for _ in range(101):
        deep = [deep]
    results = [
        *(float("nan"), {"a": [float("inf")]}, object(), _holding_itself()),
        *("\ud800", 10**5000, deep, File.of(b"stored nowhere")),
    ]

    @tasks.task(expose=True, retries=3)
    async def bad(n: int) -> Any:
        return results[n]

    @tasks.task(expose=True, retries=3)
    async def mistyped(n: int) -> list[float]:
        return [["private text"], [float("nan")]][n]

    for name, n in [("bad", n) for n in range(len(results))] + [("mistyped", 0), ("mistyped", 1)]:
        task = await start(as_admin, name, {"n": n}, wait=60)
        assert (task["status"], task["attempts"]) == ("failed", 1), n
        assert task["error"]["code"] == "invalid_result", n
        assert "private text" not in task["error"]["message"]
    assert len((await as_admin.get("/tasks")).json()["items"]) == len(results) + 2


async def test_nul_sticks_nowhere(as_admin, tasks):
    @tasks.task(expose=True)
    async def nul(ctx: Context, fail: bool) -> dict[str, str]:
        ctx.progress(1, 2, "a\0b")
        ctx.log("a\0b")
        if fail:
            raise ValueError("a\0b\ud800")
        return {"a\0": "b\0"}

    task = await start(as_admin, "nul", {"fail": False}, wait=60)
    assert (task["result"], task["progress"]["message"]) == ({"a\0": "b\0"}, "a\0b")
    task = await start(as_admin, "nul", {"fail": True}, wait=60)
    assert "ValueError: a\0b" in task["error"]["detail"]
    assert (await as_admin.get(f"{task['url']}/attempts")).json()["items"][0]["log"] == ["a\0b"]


@sqlite_only
def test_a_file_inside_another_type_is_refused_at_once(tasks):
    class Bundle(BaseModel):
        file: File

    for kind in Bundle, dict[str, File], File | str, list[list[File]]:
        with pytest.raises(ConfigError, match="a parameter of its own"):
            identity_task(tasks, "bundled", kind, returns=Any)
