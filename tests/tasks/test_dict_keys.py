"""JSON's keys are strings, and Python's need not be."""

from collections import Counter, OrderedDict
from typing import Any

import pytest
from pydantic import BaseModel, computed_field

from longtasks import Context, InvalidInput, TaskFailed
from longtasks.testing import isolated

from ..conftest import sqlite_only

pytestmark = sqlite_only


class Report(BaseModel):
    counts: dict


MERGED = {
    "untyped": (Any, {1: 5, "1": 6}, "1 and '1'"),
    "equal values": (Counter[str | None], Counter([None, "None"]), "None and 'None'"),
    "tuples": (dict[tuple[str, str], int], {("a,b", "c"): 1, ("a", "b,c"): 2}, "'a,b', 'c'"),
    "in a model": (list[Report], [Report(counts={True: 1, "true": 2})], "True and 'true'"),
    "among many": (dict, {"all": [dict.fromkeys([*range(500), "7"], 1.5)]}, "7 and '7'"),
}


@pytest.mark.parametrize(("kind", "value", "named"), MERGED.values(), ids=MERGED)
async def test_keys_that_would_merge_are_refused_wherever_they_are_stored(
    tasks, kind, value, named
):
    def made() -> kind:
        return value

    @tasks.task
    async def store(ctx: Context, place: str, given: kind | None = None) -> kind | None:
        if place == "step":
            await ctx.step("made", made)
        elif place == "checkpoint":
            await ctx.checkpoint(value)
        elif place == "output":
            ctx.emit(value)
        return value if place == "result" else None

    handles = [await store.enqueue(place) for place in ("step", "checkpoint", "output", "result")]
    with pytest.raises(InvalidInput, match=named):
        await store.enqueue("argument", value)
    with pytest.raises(InvalidInput, match=named):
        await handles[0].send("signal", value)
    async with tasks:
        for handle in handles:
            with pytest.raises(TaskFailed, match=f"{named}.* the same in JSON"):
                await handle.result()


async def test_a_replayed_step_has_its_keys_and_a_client_sees_strings(tasks):
    def count() -> Counter[tuple[str, int] | None]:
        return Counter([None, ("a", 1), None])

    @tasks.task
    async def flow(ctx: Context) -> Counter[tuple[str, int] | None]:
        counts = await ctx.step("count", count)
        await ctx.receive("go", None)
        return counts

    with isolated(tasks) as kit:
        handle = await flow.enqueue()
        await kit.drain_async()
        await handle.send("go")
        await kit.drain_async()
        assert await handle.result() == count()
        assert (await handle.get()).result == {"None": 2, "a,1": 1}


async def test_a_model_may_repeat_a_name_of_its_own(tasks):
    class Line(BaseModel, extra="allow"):
        price: int

        @computed_field
        def total(self) -> int:
            return self.price * 2

    @tasks.task
    async def fetch() -> Line:
        return Line.model_validate({"price": 1, "total": 2})

    async with tasks:
        assert (await (await fetch.enqueue()).result()).total == 2


@pytest.mark.parametrize("kind", [dict[str, int], Counter[str], OrderedDict[str, int]])
async def test_checking_stops_at_the_first_bad_value(tasks, kind):
    @tasks.task
    async def total(counts: kind) -> None: ...

    with pytest.raises(InvalidInput, match=r"counts\.a") as refusal:
        await total.enqueue({"a": "x", "b": "y"})
    assert "counts.b" not in str(refusal.value)
