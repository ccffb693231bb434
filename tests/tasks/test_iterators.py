"""A generator, or any other iterator, can be read only once. It is stored as a list."""

import dataclasses
import io
from collections.abc import Iterable
from typing import Annotated, Any

import pytest
from fastapi import Depends
from pydantic import BaseModel, PlainSerializer, PlainValidator, SecretStr

from longtasks import Context, InvalidInput, TaskFailed, argument
from longtasks.testing import context, isolated

from ..api.support import problem, start
from ..conftest import serving, sqlite_only

pytestmark = sqlite_only


class Typed(BaseModel):
    numbers: Iterable[int]


class Loose(BaseModel, extra="allow", frozen=True):
    numbers: Any


@dataclasses.dataclass(frozen=True)
class Record:
    numbers: Any


def once(numbers):
    return (number for number in numbers)


# A type, how a value of it is made from numbers, and how they are found in it again.
SHAPES = {
    "iterable": (Iterable[int], list, list),
    "iterable of a generator": (Iterable[int], once, list),
    "untyped": (Any, once, list),
    "map": (Any, lambda n: map(int, n), list),
    "lines": (Any, lambda n: io.StringIO("\n".join(map(str, n))), lambda v: list(map(int, v))),
    "in a dict": (dict[str, Any], lambda n: {"n": iter(n)}, lambda v: v["n"]),
    "in another": (Any, lambda n: once([(once(n),)]), lambda v: v[0][0]),
    "model's field": (Typed, lambda n: {"numbers": n}, lambda v: list(v.numbers)),
    "ready model": (Typed, lambda n: Typed(numbers=n), lambda v: list(v.numbers)),
    "untyped field": (Loose, lambda n: Loose(numbers=once(n)), lambda v: v.numbers),
    "extra field": (Loose, lambda n: Loose(numbers=0, more=once(n)), lambda v: v.more),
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


async def test_nan_is_refused_in_one_too(tasks):
    @tasks.task
    async def emits(ctx: Context) -> None:
        ctx.emit(once([float("nan")]))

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


async def test_an_iterable_result_shows_only_what_its_type_shows(tasks):
    class Public(BaseModel):
        name: str

    class Private(Public):
        password: str

    @tasks.task
    async def people() -> Iterable[Public]:
        return iter([Private(name="Ann", password="word")])

    async with tasks:
        await (handle := await people.enqueue()).result()
        assert (await handle.get()).result == [{"name": "Ann"}]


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

    with pytest.raises(InvalidInput, match="in dicts, lists"):
        await tasks.jobs.save("sums", task=total, every="1d", args={"numbers": once([1, 2])})
