"""Child tasks."""

import asyncio
import contextlib

import pytest

from longtasks import Conflict, Context, NotFound, TaskError, TaskFailed
from longtasks.tasks import operations

from ..conftest import sqlite_only
from ..support.waiting import eventually, reaches


async def children_of(tasks, handle):
    return [tasks.handle(task.id) for task in (await tasks.list(parent=handle.id)).items[::-1]]


async def test_a_later_attempt_gets_the_same_children_even_equal_ones(tasks):
    ids, owners = [], []

    @tasks.task
    async def part(ctx: Context, n: int) -> None:
        owners.append(ctx.owner)

    @tasks.task(retries=1, retry_delay=0)
    async def whole(ctx: Context) -> None:
        parts = await part.options(parent=ctx).enqueue_many({"n": n} for n in (1, 1, 2))
        ids.append([handle.id for handle in parts])
        if ctx.attempt == 1:
            raise OSError

    async with tasks:
        task = await reaches(await whole.options(owner="u1").enqueue(), "succeeded")
    assert ids[0] == ids[1]
    assert (len(set(ids[0])), owners) == (3, ["u1"] * 3)
    assert task.children.model_dump() == {"total": 3, "succeeded": 3, "failed": 0, "canceled": 0}


async def test_a_parent_ends_after_its_children_and_keeps_them_until_then(tasks):
    go, finished = asyncio.Event(), []
    tasks.on("finished")(lambda task: finished.append(task.name))

    @tasks.task(retention=0)
    async def part(waits: bool) -> None:
        if waits:
            await go.wait()

    @tasks.task
    async def whole(ctx: Context) -> str:
        await part.options(parent=ctx).enqueue_many([{"waits": False}, {"waits": True}])
        return "done"

    async def has_returned():
        return [a.outcome for a in await operations.history(tasks._service, handle.id)] == [
            "succeeded"
        ]

    async with tasks:
        handle = await whole.enqueue()
        await eventually(has_returned)
        quick, _ = await children_of(tasks, handle)
        assert (await reaches(quick, "succeeded")).expires_at is None
        with pytest.raises(Conflict, match="parent"):
            await operations.delete(tasks._service, quick.id)
        await reaches(handle, "running", result=None)
        go.set()
        assert await handle.result() == "done"
        with pytest.raises(NotFound):
            await quick.get()
    assert sorted(finished) == ["part", "part", "whole"]


async def test_only_a_failure_that_was_never_asked_for_fails_the_parent(tasks):
    healed = []

    @tasks.task
    async def part(n: int) -> None:
        if n and not healed:
            raise TaskError("No.")

    @tasks.task
    async def whole(ctx: Context, asks: int) -> None:
        parts = await part.options(parent=ctx).enqueue_many({"n": n} for n in range(3))
        for handle in parts[:asks]:
            with contextlib.suppress(TaskFailed):
                await handle.result()

    async with tasks:
        assert (await reaches(await whole.enqueue(3), "succeeded")).children.failed == 2
        careless = await whole.enqueue(2)
        assert (await reaches(careless, "failed")).error.code == "children_failed"
        healed.append(True)
        await operations.retry(tasks._service, careless.id)
        task = await reaches(careless, "succeeded", error=None)
        assert (task.children.total, task.children.succeeded, task.children.failed) == (3, 3, 0)
        assert [(await h.get()).attempts for h in await children_of(tasks, careless)] == [1, 2, 2]


@pytest.mark.parametrize("waits", [True, False])
async def test_a_cancel_reaches_every_descendant(tasks, waits):
    leaves = []

    @tasks.task
    async def tree(ctx: Context, depth: int) -> None:
        if not depth:
            leaves.append(ctx.id)
            await asyncio.Event().wait()
        await tree.options(parent=ctx, delay="1h").enqueue(0)
        below = await tree.options(parent=ctx).enqueue(depth - 1)
        if waits:
            await below.result()

    async with tasks:
        root = await tree.enqueue(2)
        await eventually(lambda: leaves)
        await root.cancel()
        assert (await reaches(root, "canceled")).children.canceled == 2
    assert [task.status for task in (await tasks.list()).items] == ["canceled"] * 5


async def test_recursion_and_gather_do_not_deadlock_at_concurrency_1(make_tasks):
    tasks = make_tasks(concurrency=1)

    @tasks.task
    async def fibonacci(ctx: Context, n: int) -> int:
        if n < 2:
            return n
        parts = await fibonacci.options(parent=ctx).enqueue_many([{"n": n - 1}, {"n": n - 2}])
        return sum(await asyncio.gather(*(part.result() for part in parts)))

    async with tasks:
        assert await (await fibonacci.enqueue(7)).result() == 13


@sqlite_only
async def test_a_long_line_of_parents_is_not_all_started_at_once(make_tasks):
    tasks, waiting, peak = make_tasks(concurrency=2), set(), []

    @tasks.task
    async def part() -> None: ...

    @tasks.task
    async def whole(ctx: Context) -> None:
        waiting.add(ctx.id)
        peak.append(len(waiting))
        await (await part.options(parent=ctx).enqueue()).result()
        waiting.remove(ctx.id)

    handles = await whole.enqueue_many([{}] * 60)
    async with tasks:
        await asyncio.gather(*(handle.result() for handle in handles))
    assert max(peak) <= 20


@sqlite_only
async def test_a_wait_can_time_out_or_be_stopped_while_the_slot_is_taken(make_tasks):
    tasks = make_tasks(concurrency=1)

    @tasks.task
    async def forever() -> None:
        await asyncio.Event().wait()

    @tasks.task
    def impatient(seconds: float | None) -> str:
        try:
            forever.enqueue_sync().result_sync(seconds)
        except TimeoutError:
            return "gave up"

    async with tasks:
        stopped, timed = await impatient.enqueue_many([{"seconds": None}, {"seconds": 0.05}])
        assert await timed.result() == "gave up"
        await stopped.cancel()
        await reaches(stopped, "canceled")
        await eventually(lambda: tasks._runtime.worker.slots.free == 0)


@sqlite_only
async def test_waiting_for_a_task_under_ones_own_limit_is_refused_instead_of_hanging(tasks):
    @tasks.task(limit=1)
    async def crawl(ctx: Context) -> None:
        await (await crawl.options(delay="1h").enqueue()).result()

    async with tasks:
        assert "separate limits" in (await reaches(await crawl.enqueue(), "failed")).error.detail


async def test_a_parent_and_its_child_that_have_both_crashed_twice_still_finish(tasks, engine):
    crashes = []

    @tasks.task
    async def part() -> int:
        if not crashes:
            await asyncio.Event().wait()
        return 1

    @tasks.task
    async def whole(ctx: Context) -> int:
        return await (await part.options(parent=ctx).enqueue()).result()

    async def both_run():
        return len((await tasks.list(status="running")).items) == 2

    async with tasks:
        handle = await whole.enqueue()
        await eventually(both_run)
    with engine.begin() as connection:
        crashes.append(
            connection.exec_driver_sql("UPDATE longtasks_tasks SET crashes = 2, blocked = 2")
        )
    async with tasks:
        assert await handle.result() == 1
