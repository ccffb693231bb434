"""An `expose` check never passes on another value than the task gets."""

import json
from typing import Annotated

import pytest
from fastapi import Body, Depends, FastAPI, Form, Request, UploadFile
from pydantic import BaseModel, Field

from longtasks import ConfigError, File

from ..conftest import serving, sqlite_only
from .support import problem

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


@pytest.mark.parametrize("source", [Form, lambda default: Body(default, embed=True)])
async def test_the_check_and_the_task_read_a_form_alike(tasks, source):
    seen, no_sizes, no_order = [], source([]), source(Order())

    def summary(count, folder, sizes, order, upload):
        values = {"count": count, "folder": folder, "sizes": sizes}
        return values | {"most": order.most, "source": upload is not None}

    def check(
        count: int = source(1),
        folder: str = source("public"),
        sizes: list[int] = no_sizes,
        order: Order = no_order,
        source: UploadFile | None = None,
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


@pytest.mark.parametrize("source", [Form, Body])
async def test_a_check_may_take_all_the_arguments_as_one_model(tasks, source):
    class Arguments(BaseModel):
        count: int = 1

    def small(arguments: Annotated[Arguments, source()] = Arguments()):  # noqa: B008
        return arguments.count < 10

    @tasks.task(expose=Depends(small))
    async def work(count: int = 1, source: File | None = None) -> None: ...

    async with serving(tasks) as client:
        for body, status in [
            ({"json": {"count": 99}}, 403),
            ({"data": {"count": ["99", ""]}}, 403),
            ({"data": {"count": "9"}}, 202),
        ]:
            assert (await client.post("/tasks/work", **body)).status_code == status


@pytest.mark.parametrize("piece", [700, 10**6])
async def test_a_checked_upload_may_be_as_large_as_any(make_tasks, piece):
    tasks = make_tasks(max_args_size=1000, max_file_size=100_000)

    async def harmless(source: UploadFile):
        return await source.read(2) != b"MZ" and not source.filename.endswith(".exe")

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
        body, kind = request.read(), {"Content-Type": request.headers["Content-Type"]}

        async def pieces():
            for at in range(0, len(body), piece):
                yield body[at : at + piece]

        return await client.post(f"/tasks/{name}?wait=30", content=pieces(), headers=kind)

    text = " ".join(map(str, range(10_000)))
    async with serving(tasks) as client:
        assert (await send("checked", "a.txt", text)).json()["result"] == text
        assert (await send("signed", "a.txt", "short")).json()["result"] == "short"
        problem(await send("checked", "a.txt", f"MZ{text}"), 403)
        problem(await send("checked", "a.exe. ", text), 403)
        problem(await send("checked", "a.txt", text * 3), 413)
        problem(await send("signed", "a.txt", text), 413)


async def test_an_argument_with_an_alias_cannot_be_sent_by_its_name(tasks):
    def small(n: int = Body(1, embed=True, alias="atMost")):
        return n < 10

    @tasks.task(expose=Depends(small))
    async def work(most: Annotated[int, Field(alias="atMost")] = 1, source: File | None = None): ...

    async with serving(tasks) as client:
        for how in "json", "data":
            problem(await client.post("/tasks/work", **{how: {"atMost": 99}}), 403)
            answer = await client.post("/tasks/work", **{how: {"most": 99}})
            problem(answer, 422)
            assert "Use its alias" in answer.text


async def test_an_override_does_not_pass_on_its_default(tasks):
    def anyone():
        return True

    def small(n: int = Body(1, embed=True)):
        return n < 10

    @tasks.task(expose=Depends(anyone))
    async def work(n: int) -> None: ...

    app = FastAPI()
    app.dependency_overrides[anyone] = small
    async with serving(tasks, app=app) as client:
        assert (await client.post("/tasks/work", json={"n": 99})).status_code in (403, 422)


def from_the_query(count: int = 1):
    return count < 10


def as_the_whole_body(order: Order):
    return order.most < 10


def further_down(small=Depends(from_the_query)):
    return small


@pytest.mark.parametrize("check", [from_the_query, as_the_whole_body, further_down])
def test_a_check_that_would_not_see_the_argument_is_refused(tasks, check):
    @tasks.task(expose=Depends(check))
    async def work(order: Order, count: int = 1) -> None: ...

    with pytest.raises(ConfigError, match=r"Declare it with Body\(embed=True\)"):
        tasks.router()
