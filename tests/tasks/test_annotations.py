"""Aliases, quoted names and FastAPI's marks in a task's signature."""

import functools
import typing
from datetime import date
from typing import TYPE_CHECKING, Annotated, NewType, TypeVar

import pytest
from fastapi import BackgroundTasks, Cookie, Depends, Header, Path, Query, Request, Security
from pydantic import BaseModel
from typing_extensions import TypeAliasType

from longtasks import ConfigError, Context, File, InvalidInput, LongTasks
from longtasks.tasks.signature import Signature

from ..api.support import problem, start
from ..conftest import serving, sqlite_only

if TYPE_CHECKING:
    from sqlalchemy import orm
    from sqlalchemy.orm import Session

T = TypeVar("T")
pytestmark = sqlite_only


class Config(BaseModel):
    price: int


class Item(BaseModel):
    day: date


def get_config():
    return Config(price=100)


class Prices:
    price = 100


Served = Annotated[Config, Depends(get_config)]
Cfg = TypeAliasType("Cfg", Served)
Injected = TypeAliasType("Injected", Annotated[T, Depends(get_config)], type_params=(T,))
Same = TypeAliasType("Same", T, type_params=(T,))
Maybe = TypeAliasType("Maybe", T | None, type_params=(T,))
Built = TypeAliasType("Built", Annotated[T, Depends()], type_params=(T,))
Upload = TypeAliasType("Upload", File)
Uploads = TypeAliasType("Uploads", list[Upload])
Ctx = TypeAliasType("Ctx", Context)


def taking(kind, *default):
    async def pay(cfg):
        return cfg.price

    pay.__annotations__, pay.__defaults__ = {"cfg": kind}, default
    return pay


@pytest.mark.parametrize(
    "kind",
    [
        Cfg,
        TypeAliasType("Again", Cfg),
        TypeAliasType("Quoted", "Annotated[Config, Depends(get_config)]"),
        TypeAliasType("Secured", Annotated[Config, Security(get_config)]),
        Injected[Config],
        Same[Cfg],
        Maybe[Cfg],
        Built[Prices],
        Cfg | None,
        Served | None,
        Annotated[Cfg, "a note"],
        NewType("New", Served),
        "Cfg",
        "'Cfg'",
        Annotated["Session", Depends(get_config)],
        "Annotated[orm.Session | None, Depends(get_config)]",
    ],
    ids=range(16),
)
async def test_a_dependency_is_the_servers_however_it_is_written(tasks, kind):
    tasks.task(taking(kind), expose=True)
    async with serving(tasks) as client:
        response = await client.post("/tasks/pay", json={"cfg": {"price": 0}})
        assert "cfg: unknown name" in problem(response, 422)
        assert (await start(client, "pay", wait=60))["result"] == 100


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (taking(list[Cfg]), "a parameter of its own"),
        (taking(Served | int), "a parameter of its own"),
        (taking(str, Header()), "cfg is a Header, which needs a request"),
        (taking(Annotated[str, Cookie()]), "cfg is a Cookie"),
        (taking(Same[Annotated[str, Path()]]), "cfg is a Path"),
        (taking(Request), "cfg is a Request"),
        (taking(BackgroundTasks), "cfg is a BackgroundTasks"),
        (taking(list["Session"]), "'Session' is not defined.*TYPE_CHECKING"),
        (taking("Session", Depends()), "'Session' is not defined.*TYPE_CHECKING"),
        (taking("Annotated[Config, Depends(later)]"), "'later' is not defined.*above"),
        (taking("the price"), "not a type"),
    ],
    ids=range(11),
)
def test_what_cannot_be_an_argument_is_refused_when_declared(tasks, function, message):
    with pytest.raises(ConfigError, match=message):
        tasks.task(function)


def test_a_model_that_names_a_missing_class_is_refused_when_declared(tasks):
    class Early(BaseModel):
        session: "Session"

    with pytest.raises(ConfigError, match=r"'Session'.*Define it above"):
        tasks.task(taking(Early))


async def test_aliases_of_files_and_the_context(tasks):
    @tasks.task(expose=True)
    def sizes(ctx: Ctx, one: Upload, more: Uploads, n: Annotated[int, Query(le=3)] = 1):
        return [ctx.attempt, n, one.size, *(file.size for file in more)]

    async with serving(tasks) as client:
        files = [("one", ("a", b"12")), ("more", ("b", b"123"))]
        task = (await client.post("/tasks/sizes?wait=60", files=files, data={"n": "3"})).json()
        assert task["result"] == [1, 3, 2, 3]


async def test_quoted_names(tasks):
    class Local(BaseModel):
        day: date

    @tasks.task
    async def latest(
        items: list["Item"],
        local: "Local | None",
        db: "Session" = Depends(get_config),
        other: "orm.Session" = Depends(get_config),
    ) -> dict[str, "Item"]:
        return {f"{db.price} {other.price} {local.day.year}": items[0]}

    async with tasks:
        handle = await latest.enqueue([{"day": "2027-01-01"}], {"day": "2028-01-01"})
        assert await handle.result(60) == {"100 100 2028": Item(day=date(2027, 1, 1))}


_early = LongTasks()


class Report(BaseModel):
    lines: list["Line"]


@_early.task
def report() -> Report:
    return Report(lines=[Line(text="late")])


class Line(BaseModel):
    text: str


async def test_a_results_model_may_name_a_class_below_the_task(database_url):
    _early.configure(database_url=database_url)
    async with _early:
        assert (await (await report.enqueue()).result(60)).lines == [Line(text="late")]
    _early._service.configure({})


def ship(carrier: "Session", items: list["Item"], *, price: "Session") -> "Item": ...


class Shipper:
    def ship(self, items: list["Item"]) -> "Item": ...

    __call__ = ship


def _wrapped(function):
    return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))


def _bound():
    return functools.partial(ship, "post", price=100)


@pytest.mark.parametrize(
    "function",
    [
        _bound(),
        functools.update_wrapper(_bound(), ship),
        _wrapped(_bound()),
        _wrapped(functools.update_wrapper(_bound(), ship)),
        functools.partial(_wrapped(ship), "post", price=100),
        Shipper().ship,
        _wrapped(Shipper().ship),
        Shipper(),
    ],
    ids=range(8),
)
def test_what_a_callable_has_bound_is_no_argument(database_url, function):
    signature, items = Signature(function, "ship"), [{"day": "2027-01-01"}]
    assert (list(signature.parameters), signature.returns) == (["items"], Item)
    assert signature.validate({"items": items}) == {"items": [Item(day=date(2027, 1, 1))]}
    with pytest.raises(InvalidInput, match="price: unknown name"):
        signature.validate({"items": items, "price": 0})


@pytest.mark.skipif(not hasattr(typing, "TypeAliasType"), reason="The statement is new in 3.12.")
def test_the_type_statement(database_url):
    names = dict(globals())
    source = """
type Dep[T] = Annotated[T, Depends(get_config)]
type Nested = int | list[Nested]
type Files = list[File] | None
def pay[N: int](ctx: Ctx, cfg: Dep[Config] | None, n: Nested, m: "N", files: Files): ...
"""
    exec(source, names)
    signature = Signature(names["pay"], "pay")
    assert (list(signature.parameters), signature.files) == (["n", "m", "files"], ["files"])
