"""A generator, or any other iterator, can be read only once. It is stored as a list."""

import dataclasses
import io
import itertools
import tempfile
from collections import ChainMap, UserList
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any
from uuid import UUID, uuid4

import pytest
from fastapi import Depends
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    RootModel,
    SecretStr,
)
from sqlmodel import SQLModel

from longtasks import Context, InvalidInput, TaskFailed, argument
from longtasks.testing import context, isolated

from ..api.support import problem, start
from ..conftest import serving, sqlite_only

pytestmark = sqlite_only


class Typed(BaseModel):
    numbers: Iterable[int]


class Constructed(SQLModel):
    numbers: Iterable[int]


class Loose(BaseModel, extra="allow", frozen=True):
    numbers: Any


@dataclasses.dataclass(frozen=True)
class Record:
    numbers: Any


def once(numbers):
    return (number for number in numbers)


def refilled(numbers):
    buffer = []
    for number in numbers:
        buffer[:] = [number]
        yield buffer


def groups(numbers):
    return ({"group": group} for _, group in itertools.groupby(numbers))


class Item(BaseModel):
    id: UUID = Field(default_factory=uuid4)
    number: int


# A type, how a value of it is made from numbers, and how they are found in it again.
SHAPES = {
    "iterable": (Iterable[int], list, list),
    "iterable of a generator": (Iterable[int], once, list),
    "untyped": (Any, once, list),
    "map": (Any, lambda n: map(int, n), list),
    "lines": (Any, lambda n: io.StringIO("\n".join(map(str, n))), lambda v: list(map(int, v))),
    "file beside a path": (
        tuple[list[UUID] | list[int], Path],
        lambda n: (io.StringIO("\n".join(map(str, n))), "out"),
        lambda v: v[0],
    ),
    "union": (list[str] | list[int], once, list),
    "refilled": (Iterable[list[int]], refilled, lambda v: [n for (n,) in v]),
    "groups": (Any, groups, lambda v: [n for one in v for n in one["group"]]),
    "typed groups": (list[dict[str, list[int]]], groups, lambda v: [g["group"][0] for g in v]),
    "made ids": (list[Item], lambda n: ({"number": i} for i in n), lambda v: [i.number for i in v]),
    "made by a validator": (Annotated[Any, AfterValidator(iter)], list, list),
    "in a dict": (dict[str, Any], lambda n: {"n": iter(n)}, lambda v: v["n"]),
    "in another": (Any, lambda n: once([(once(n),)]), lambda v: v[0][0]),
    "model's field": (Typed, lambda n: {"numbers": n}, lambda v: list(v.numbers)),
    "constructor": (Constructed, lambda n: {"numbers": n}, lambda v: list(v.numbers)),
    "untyped model": (list[Any], lambda n: [Typed(numbers=n)], lambda v: v[0]["numbers"]),
    "ready model": (Typed, lambda n: Typed(numbers=n), lambda v: list(v.numbers)),
    "untyped field": (Loose, lambda n: Loose(numbers=once(n)), lambda v: v.numbers),
    "extra field": (Loose, lambda n: Loose(numbers=0, more=once(n)), lambda v: v.more),
    "values": (list[Typed], lambda n: {0: Typed(numbers=n)}.values(), lambda v: list(v[0].numbers)),
    "items": (list[tuple[str, Any]], lambda n: {"n": once(n)}.items(), lambda v: v[0][1]),
    "mapping": (dict[str, Any], lambda n: ChainMap({"n": once(n)}), lambda v: v["n"]),
    "user list": (list[list[str]] | list[list[int]], lambda n: UserList([once(n)]), lambda v: v[0]),
    "root": (RootModel[Iterable[int]], RootModel[Iterable[int]], lambda v: list(v.root)),
    "dataclass": (Record, lambda n: Record(once(n)), lambda v: v.numbers),
}
each_shape = pytest.mark.parametrize(("kind", "make", "read"), SHAPES.values(), ids=SHAPES)


@each_shape
async def test_an_argument_arrives_whole_and_tells_starts_apart(tasks, kind, make, read):
    @tasks.task(unique=True)
    async def echo(value: kind) -> list[int]:
        return read(value)

    first, other, twin = [await echo.enqueue(make(n)) for n in ([1, 2], [3, 4], [1, 2])]
    assert first.id == twin.id != other.id
    await echo.options(key="k").enqueue(make([5]))
    with pytest.raises(InvalidInput, match="other arguments"):
        await echo.options(key="k").enqueue(make([6]))
    async with tasks:
        assert [await first.result(), await other.result()] == [[1, 2], [3, 4]]


@each_shape
async def test_a_result_and_a_step_come_back_whole(tasks, kind, make, read):
    def made() -> kind:
        return make([1, 2])

    @tasks.task
    async def flow(ctx: Context) -> kind:
        seen.append(read(await ctx.step("made", made)))
        await ctx.receive("go", None)
        return made()

    seen = []
    with isolated(tasks) as kit:
        handle = await flow.enqueue()
        await kit.drain_async()
        await handle.send("go")
        await kit.drain_async()
        assert seen == [[1, 2]] * 2 and read(await handle.result()) == [1, 2]


async def test_a_model_is_not_emptied_by_its_first_start(tasks):
    @tasks.task
    async def total(model: Typed) -> int:
        return sum(model.numbers)

    model = Typed(numbers=[1, 2])
    async with tasks:
        assert [await (await total.enqueue(model)).result() for _ in range(2)] == [3, 3]
    with pytest.raises(InvalidInput, match=r"Typed\.numbers\.0: .* valid integer"):
        await total.enqueue(Typed(numbers=["x"]))
    with pytest.raises(InvalidInput, match="valid integer"):
        await (await total.enqueue(model)).send("more", Typed(numbers=["x"]))


async def test_what_cannot_be_listed_is_refused_with_the_remedy(tasks):
    class Pages:
        def __iter__(self):
            yield once([1, 2])

    @tasks.task(unique=True)
    async def total(pages: list[Any]) -> None: ...

    with pytest.raises(InvalidInput, match="Use a list"):
        await total.enqueue(Pages())
    with pytest.raises(InvalidInput, match=r"range.* list\(\)"):
        await total.enqueue([range(3)])


async def test_a_default_that_is_made_as_one_arrives_whole(tasks):
    @tasks.task
    async def total(numbers: Any = Field(default_factory=lambda: once([1, 2]))) -> int:  # noqa: B008
        return sum(numbers)

    async with tasks:
        assert await (await total.enqueue()).result() == 3


async def test_a_generator_that_raises_starts_nothing(tasks):
    @tasks.task
    async def total(numbers: list[int] | list[str]) -> None: ...

    with pytest.raises(ZeroDivisionError):
        await total.enqueue(1 // n for n in (1, 0))
    assert not (await tasks.list()).items


async def test_a_stream_reaches_a_validator_as_it_is(tasks):
    @tasks.task
    async def echo(
        text: Annotated[str, BeforeValidator(lambda v: v if isinstance(v, str) else v.read())],
    ) -> str:
        return text

    handle = await echo.enqueue(io.StringIO("a\nb"))
    assert (await handle.get()).args == {"text": "a\nb"}


async def test_a_signal_and_a_checkpoint_keep_theirs_beside_a_secret(tasks):
    @tasks.task
    async def flow(ctx: Context) -> list:
        return await ctx.receive("n", list)

    handle = await flow.enqueue()
    await handle.send("n", [once([1, 2]), SecretStr("word")])
    async with tasks:
        assert await handle.result() == [[1, 2], "word"]
    secret = SecretStr("word")
    assert context(saved=[once([1, 2]), once([secret])]).saved == [[1, 2], [secret]]
    assert context(saved=Loose(numbers=once([secret]))).saved == {"numbers": [secret]}


@pytest.mark.parametrize("hold", [lambda numbers: numbers, lambda numbers: Loose(numbers=numbers)])
async def test_nan_is_refused_in_one_too(tasks, hold):
    @tasks.task
    async def emits(ctx: Context) -> None:
        ctx.emit(hold(once([float("nan")])))

    async with tasks:
        with pytest.raises(TaskFailed, match="not a JSON number"):
            await (await emits.enqueue()).result()


async def test_an_iterable_is_checked_like_a_list_and_a_check_uses_none_of_it_up(tasks):
    def small(numbers=argument("numbers")) -> bool:
        return sum(numbers) < 10

    @tasks.task(expose=Depends(small))
    async def total(numbers: Iterable[int]) -> int:
        return sum(numbers)

    async with serving(tasks) as client:
        assert (await start(client, "total", {"numbers": [1, 2]}, wait=30))["result"] == 3
        problem(await client.post("/tasks/total", json={"numbers": [9, 2]}), 403)
        refusal = problem(await client.post("/tasks/total", json={"numbers": [1, "x"]}), 422)
        assert "numbers.1" in refusal


class Public(BaseModel):
    name: str


class Private(Public):
    password: str


class Page(BaseModel):
    people: Iterable[Public]


@pytest.mark.parametrize("kind", [Page, Any])
async def test_an_iterable_shows_only_what_its_type_shows(tasks, kind):
    @tasks.task
    async def echo(given: kind) -> kind:
        return page

    page, shown = Page(people=[Private(name="Ann", password="word")]), {"people": [{"name": "Ann"}]}
    async with tasks:
        await (handle := await echo.enqueue(page)).result()
        task = await handle.get()
    (ctx := context()).emit(page)
    assert [task.args["given"], *ctx.emitted, task.result, page.model_dump(mode="json")] == [
        shown
    ] * 4


async def test_a_stream_with_a_serializer_of_its_own_is_left_to_that(tasks):
    Text = Annotated[
        Any,
        PlainValidator(lambda given: io.StringIO(given) if isinstance(given, str) else given),
        PlainSerializer(lambda stream: stream.getvalue()),
    ]

    class Letter(BaseModel):
        text: Text

    @tasks.task
    async def read(text: Text) -> Any:
        return Letter(text=text)

    async with tasks:
        assert await (await read.enqueue(io.StringIO("a\nb"))).result() == {"text": "a\nb"}


async def test_a_job_asks_for_a_list(tasks):
    @tasks.task
    async def total(numbers: Any) -> int:
        return sum(numbers)

    with pytest.raises(InvalidInput, match="Use a list"):
        await tasks.jobs.save("sums", task=total, every="1d", args={"numbers": once([1, 2])})


class Hidden(BaseModel):
    numbers: Any = Field(exclude=True)


class Stamped(BaseModel):
    id: UUID = Field(default_factory=uuid4)
    text: Annotated[str, BeforeValidator(lambda v: v if isinstance(v, str) else v.read())]


# Each is left as it is for the host's code, and would then be read a second time.
STREAMS = {
    "beside a validator": (tuple[Any, Annotated[int, AfterValidator(abs)]], lambda s: (s, 1)),
    "untyped field": (Loose, lambda stream: Loose(numbers=stream)),
    "untyped model": (Any, lambda stream: [Loose(numbers=stream), SecretStr("word")]),
    "dataclass": (Record, Record),
    "union": (list[UUID] | list[Annotated[int, AfterValidator(abs)]], lambda stream: stream),
    "excluded field": (Hidden, lambda stream: Hidden(numbers=stream)),
    "beside a made default": (Stamped, lambda stream: {"text": stream}),
    "read by a serializer": (
        Annotated[Any, AfterValidator(lambda v: v), PlainSerializer(lambda stream: stream.read())],
        lambda stream: stream,
    ),
}


@pytest.mark.parametrize(("kind", "hold"), STREAMS.values(), ids=STREAMS)
async def test_an_open_file_that_would_arrive_empty_is_refused(tasks, tmp_path, kind, hold):
    @tasks.task
    async def take(value: kind) -> None: ...

    @tasks.task
    async def give() -> kind:
        return hold(io.StringIO("1\n2"))

    remedy = r"open file.* read\(\).*File"
    (path := tmp_path / "numbers").write_text("1\n2")
    with path.open() as stream, pytest.raises(InvalidInput, match=remedy):
        await take.enqueue(hold(stream))
    assert not (await tasks.list()).items
    async with tasks:
        with pytest.raises(TaskFailed, match=remedy):
            await (await give.enqueue()).result()


async def test_a_temporary_file_outlasts_the_first_choice_of_a_union(tasks):
    @tasks.task
    async def total(numbers: list[UUID] | list[int]) -> None: ...

    with tempfile.NamedTemporaryFile("w+") as file:
        file.write("1\n2")
        file.seek(0)
        assert (await (await total.enqueue(file)).get()).args == {"numbers": [1, 2]}
