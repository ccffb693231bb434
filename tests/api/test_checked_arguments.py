"""An `expose` check never passes on another value than the task gets."""

import itertools
import json
from datetime import date
from decimal import Decimal
from typing import Annotated

import pytest
from fastapi import (
    BackgroundTasks,
    Body,
    Depends,
    FastAPI,
    Form,
    Header,
    Query,
    Request,
    UploadFile,
)
from pydantic import AfterValidator, BaseModel, Field

from longtasks import ConfigError, File, argument

from ..conftest import serving, sqlite_only
from .support import problem, transaction

pytestmark = sqlite_only


class Order(BaseModel):
    most: int = Field(1, alias="atMost")


def part(name, text):
    return name, (None, text)


def exactly(name, value):
    return name, ("a", json.dumps(value), "application/json")


UPLOAD = "source", ("a", b"x")
FORMS = {
    "nothing": ([part("count", "")], {}),
    "then a blank": ([part("count", "99"), part("count", "")], {"count": 99}),
    "blank text": ([part("folder", "")], {"folder": ""}),
    "a list in one field": ([part("sizes", "[5, 6]")], {"sizes": [5, 6]}),
    "a model": ([part("order", '{"atMost": 9}')], {"most": 9}),
    "a model's field by its name": ([part("order", '{"most": 9}')], {}),
    "a JSON part": ([exactly("count", 7)], {"count": 7}),
    "a file, then a blank one": ([UPLOAD, ("source", ("", b""))], {"source": True}),
}


async def in_pieces(request, size, before_each=lambda: None):
    body = request.read()
    for at in range(0, len(body), size):
        before_each()
        yield body[at : at + size]


async def test_the_check_and_the_task_read_a_form_alike(tasks):
    seen = []

    def summary(count, folder, sizes, order, upload):
        values = {"count": count, "folder": folder, "sizes": sizes}
        return values | {"most": order.most, "source": upload is not None}

    def check(
        count=argument("count"),
        folder=argument("folder"),
        sizes=argument("sizes"),
        order=argument("order"),
        source=argument("source"),
    ):
        seen.append(summary(count, folder, sizes, order, source))
        return True

    @tasks.task(expose=Depends(check))
    async def work(
        count: int = 1,
        folder: str = "public",
        sizes: list[int] = Field(default_factory=list),  # noqa: B008
        order: Order = Field(default_factory=Order),  # noqa: B008
        source: File | None = None,
    ) -> dict:
        return summary(count, folder, sizes, order, source)

    defaults = summary(1, "public", [], Order(), None)
    async with serving(tasks) as client:
        for case, (parts, changes) in FORMS.items():
            task = (await client.post("/tasks/work?wait=30", files=parts)).json()
            assert task["result"] == seen.pop() == defaults | changes, case
        assert (await client.post("/tasks/work?wait=30")).json()["result"] == defaults


class Strict(BaseModel, strict=True):
    day: date


@pytest.mark.parametrize(
    "kind, text, value",
    [
        (bytes, '"TVo="', b"MZ"),
        (Decimal, "100.000000000000000001", Decimal("100.000000000000000001")),
        (Strict, '{"day": "2030-01-02"}', Strict(day=date(2030, 1, 2))),
        (int | None, "null", None),
        (Annotated[int, AfterValidator(lambda whole: whole * 100)], "3", 300),
    ],
)
async def test_the_check_gets_the_tasks_own_value(tasks, kind, text, value):
    seen = []

    def check(given: Annotated[kind, argument("given")]):
        seen.append(given)
        return True

    @tasks.task(expose=Depends(check))
    async def work(given: kind = 7) -> None:
        seen.append(given)

    async with serving(tasks) as client:
        for body in f'{{"given": {text}}}', "":
            headers = {"Content-Type": "application/json"}
            await client.post("/tasks/work?wait=30", content=body, headers=headers)
    assert seen == [value, value, 7, 7]


async def test_a_default_is_made_once_and_a_check_changes_no_argument(tasks):
    class Ticket(BaseModel):
        number: int = Field(default_factory=itertools.count().__next__)

    seen = []

    def check(ticket=argument("ticket"), sizes=argument("sizes")):
        seen.append(ticket.number)
        sizes.append(99)
        return True

    @tasks.task(expose=Depends(check))
    async def work(ticket: Ticket, sizes: list[int] = [1]) -> list:  # noqa: B006
        return [ticket.number, sizes]

    async with serving(tasks) as client:
        for more in {}, {}, {"sizes": [1]}:
            task = (await client.post("/tasks/work?wait=30", json={"ticket": {}, **more})).json()
            assert task["result"] == [seen.pop(), [1]]


def small(n=argument("n")):
    return n < 10


def owner(who: str = Header("")):
    return who


async def test_a_stranger_hears_401_first_and_bad_arguments_never_reach_the_check(tasks):
    @tasks.task(expose=Depends(small))
    async def work(n: int) -> None: ...

    async with serving(tasks, user=owner) as client:
        for body, status in [
            ({"json": {"n": 10}}, 403),
            ({"json": {"n": "x"}}, 422),
            ({"json": {}}, 422),
            ({"data": {"n": 10}}, 415),
        ]:
            problem(await client.post("/tasks/work", **body), 401)
            problem(await client.post("/tasks/work", **body, headers={"Who": "alice"}), status)
        operation = (await client.get("/openapi.json")).json()["paths"]["/tasks/work"]["post"]
    schema = operation["requestBody"]["content"]["application/json"]["schema"]
    assert schema["$ref"].endswith("WorkArguments")


async def test_no_session_is_open_during_an_upload_and_a_strangers_is_not_read(tasks):
    heard = []

    async def session():
        heard.append("opened")
        with transaction(heard):
            yield

    def user(later: BackgroundTasks, who=Depends(owner), _=Depends(session)):
        later.add_task(heard.append, "background")
        return who

    def check(is_small=Depends(small), _=Depends(session)):
        return is_small

    @tasks.task(expose=Depends(check))
    async def work(n: int, source: File | None = None) -> None: ...

    async def send(who, n):
        heard.clear()
        request = client.build_request("POST", "/", data={"n": n}, files={"source": b"a"})
        body = in_pieces(request, 10**6, lambda: heard.append("upload"))
        headers = {"Content-Type": request.headers["Content-Type"], "Who": who}
        return (await client.post("/tasks/work", content=body, headers=headers)).status_code, heard

    then = ["opened", "background", "committed", "upload", "opened"]
    async with serving(tasks, user=user) as client:
        assert await send("", 1) == (401, ["opened", "rolled back"])
        assert await send("alice", 1) == (202, [*then, "committed"])
        assert await send("alice", 99) == (403, [*then, "rolled back"])
        heard.clear()
        await client.post("/tasks/work", json={"n": 1}, headers={"Who": "alice"})
        assert heard == ["opened", "background", "committed"]


@pytest.mark.parametrize("piece", [700, 10**6])
async def test_a_checked_upload_may_be_as_large_as_any(make_tasks, piece):
    tasks = make_tasks(max_args_size=1000, max_file_size=100_000)

    async def harmless(source: File = argument("source")):
        return source.open().read(2) != b"MZ" and not source.name.endswith(".exe")

    async def signed(request: Request):
        return bool(await request.body())

    def both(a=Depends(harmless), b=Depends(signed)):
        return a and b

    def content(source: File) -> str:
        return source.open("r").read()

    tasks.task(content, name="checked", expose=Depends(harmless))
    tasks.task(content, name="signed", expose=Depends(both))

    async def send(name, filename, text):
        request = client.build_request("POST", "/", files={"source": (filename, text.encode())})
        body, kind = in_pieces(request, piece), {"Content-Type": request.headers["Content-Type"]}
        return await client.post(f"/tasks/{name}?wait=30", content=body, headers=kind)

    text = " ".join(map(str, range(10_000)))
    async with serving(tasks) as client:
        assert (await send("checked", "a.txt", text)).json()["result"] == text
        assert (await send("signed", "a.txt", "short")).json()["result"] == "short"
        problem(await send("checked", "a.txt", f"MZ{text}"), 403)
        problem(await send("checked", "a.exe. ", text), 403)
        problem(await send("checked", "a.txt", text * 3), 413)
        problem(await send("signed", "a.txt", text), 413)


async def test_an_argument_with_an_alias_cannot_be_sent_by_its_name(tasks):
    @tasks.task(expose=Depends(small))
    async def work(n: Annotated[int, Field(alias="atMost")] = 1, source: File | None = None): ...

    async with serving(tasks) as client:
        for how in "json", "data":
            problem(await client.post("/tasks/work", **{how: {"atMost": 99}}), 403)
            answer = await client.post("/tasks/work", **{how: {"n": 99}})
            problem(answer, 422)
            assert "Use its alias" in answer.text
        assert "from the body" in problem(await client.post("/tasks/work?atMost=5"), 422)
        assert "got 2 files" in problem(await client.post("/tasks/work", files=[UPLOAD] * 2), 422)


class Counted(BaseModel):
    n: int = 1


def from_the_query(n: int = 1): ...
def from_the_body(n: int = Body(1, embed=True)): ...
def from_a_form(order: Annotated[Order, Form()]): ...
def as_the_whole_body(order: Order): ...
def as_an_upload(source: UploadFile): ...
def further_down(_=Depends(from_the_query)): ...
def by_its_alias(atMost: int = 1): ...
def in_a_query_model(query: Annotated[Counted, Query()]): ...
def misspelt(order=argument("ordre")): ...


BLIND = from_the_query, from_the_body, from_a_form, as_the_whole_body, as_an_upload, further_down


@pytest.mark.parametrize("check", [*BLIND, by_its_alias, in_a_query_model, misspelt])
def test_a_check_that_would_not_see_the_argument_is_refused(tasks, check):
    @tasks.task(expose=Depends(check))
    async def work(
        order: Order, source: File, n: Annotated[int, Field(alias="atMost")]
    ) -> None: ...

    remedy = "Did you mean 'order'" if check is misspelt else r"longtasks\.argument\("
    with pytest.raises(ConfigError, match=remedy):
        tasks.router()


def test_an_argument_is_no_check(tasks):
    @tasks.task(expose=argument("n"))
    async def work(n: int) -> None: ...

    with pytest.raises(ConfigError, match="any true value would admit"):
        tasks.router()


async def test_an_override_is_held_to_the_same_rules(tasks):
    def anyone():
        return True

    @tasks.task(expose=Depends(anyone))
    async def work(n: int) -> None: ...

    app = FastAPI()
    async with serving(tasks, app=app) as client:
        app.dependency_overrides[anyone] = small
        problem(await client.post("/tasks/work", json={"n": 99}), 403)
        assert (await client.post("/tasks/work", json={"n": 9})).status_code == 202
        app.dependency_overrides[anyone] = from_the_body
        with pytest.raises(ConfigError, match="from the body"):
            await client.post("/tasks/work", json={"n": 99})


async def test_only_a_check_can_take_an_argument(tasks):
    @tasks.task(expose=True)
    async def work(n: int) -> None: ...

    async with serving(tasks, user=small) as client:
        with pytest.raises(ConfigError, match="only in an `expose` check"):
            await client.post("/tasks/work", json={"n": 1})
