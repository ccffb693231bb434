"""Sleeps, signals and `ctx.wait`: a waiting task holds nothing, and no wake-up is lost."""

import asyncio
import contextlib
from datetime import timedelta

import pytest
from sqlmodel import Session

from longtasks import Conflict, Context, InvalidInput, TaskCanceled, TaskError, TaskFailed, TooLarge
from longtasks.store import signals

from ...conftest import sqlite_only
from ...support.waiting import reaches


def test_a_deadline_is_fixed_and_a_timeout_covers_each_stretch_only(tasks, kit):
    @tasks.task(timeout="1m", limit=1, retention="1h")
    async def flow(ctx: Context) -> None:
        await asyncio.gather(ctx.sleep("nap", "3d"), ctx.receive("poke", None))
        await ctx.sleep("past", until="2026-01-01T00:00Z")

    start, handles = kit.now, [flow.enqueue_sync() for _ in range(2)]
    kit.advance("2d")
    for handle in handles:  # both wait at once, under a limit of one
        kit.send(handle, "poke")
        (wait,) = handle.get_sync().waits
        assert abs(wait.until - start - timedelta(days=3)) < timedelta(seconds=1)
    kit.advance("1d")
    assert [(task.status, task.attempts) for task in kit.enqueued()] == [("succeeded", 1)] * 2


def test_signals_come_in_order_once_for_each_key_and_a_timeout_stays_one(tasks, kit):
    @tasks.task
    async def flow(ctx: Context) -> list:
        got = []
        for _ in range(4):
            try:
                got.append(await ctx.receive("n", int, timeout="1h"))
            except TimeoutError:
                got.append("late")
        return got

    handle = flow.enqueue_sync()
    for value, key in (1, "a"), (9, "a"), (2, None):
        handle.send_sync("n", value, key=key)
    kit.advance("1h")
    with pytest.raises(InvalidInput, match="the value: 'x' is not of type 'integer'"):
        handle.send_sync("n", "x")
    handle.send_sync("n", 9, key="a")
    kit.send(handle, "n", 3)
    assert handle.result_sync() == [1, 2, "late", 3]
    with pytest.raises(Conflict, match="is succeeded, so it takes no signal"):
        handle.send_sync("n", 4)


def test_a_signal_commits_with_its_session(tasks, kit, engine):
    @tasks.task
    async def flow(ctx: Context) -> int:
        return await ctx.receive("n", int)

    handle = flow.enqueue_sync()
    kit.drain()
    for value, end in (1, Session.rollback), (2, Session.commit):
        with Session(engine) as session:
            handle.send_sync("n", value, session=session)
            end(session)
    kit.drain()
    assert handle.result_sync() == 2


def test_unread_signals_are_bounded(tasks, kit, monkeypatch):
    monkeypatch.setattr(signals, "MOST_SIGNALS", 20)
    handle = tasks.task(name="deaf")(lambda: None).options(delay="1d").enqueue_sync()
    with pytest.raises(TooLarge, match="max_args_size"):
        handle.send_sync("n", "x" * 2**20)
    with pytest.raises(TooLarge, match="steps and signals is over the limit"):
        for _ in range(17):
            handle.send_sync("n", "x" * (2**20 - 2))
    other = tasks.task(name="mute")(lambda: None).options(delay="1d").enqueue_sync()
    with pytest.raises(TooLarge, match="20 unread signals"):
        for _ in range(21):
            other.send_sync("n")


@pytest.mark.parametrize("way", ["except", "gather", "group"])
def test_code_that_swallows_the_unloading_cannot_succeed(tasks, kit, way):
    @tasks.task
    async def flow(ctx: Context) -> object:
        with contextlib.suppress(BaseException):
            if way == "gather":
                return (await asyncio.gather(ctx.receive("n", int), return_exceptions=True))[0]
            if way == "group":
                async with asyncio.TaskGroup() as group:
                    task = group.create_task(ctx.receive("n", int))
                return task.result()
            return await ctx.receive("n", int)
        return "swallowed"

    handle = flow.enqueue_sync()
    kit.drain()
    assert handle.get_sync().status == "waiting"
    kit.send(handle, "n", 5)
    assert handle.result_sync() == 5


async def test_a_wait_beside_a_running_step_goes_on_without_unloading_it(tasks):
    go, ran = asyncio.Event(), []

    async def slow() -> None:
        ran.append(1)
        await go.wait()

    @tasks.task
    async def flow(ctx: Context) -> None:
        async def branch() -> None:
            await ctx.receive("go", None)
            await ctx.step("release", release)

        async def release() -> None:
            go.set()

        await asyncio.gather(ctx.step("slow", slow), branch())

    async with tasks:
        handle = await flow.enqueue()
        while not await handle.steps():
            await reaches(handle, "running")
        await handle.send("go")
        await handle.result()
    assert ran == [1]


def test_the_loser_of_a_race_is_closed_and_loses_every_replay(tasks, kit):
    @tasks.task
    async def flow(ctx: Context) -> list:
        calls = {"answer": ctx.ask("answer", int), "timer": ctx.sleep("timer", "1h")}
        racing = [asyncio.create_task(call, name=name) for name, call in calls.items()]
        done, pending = await asyncio.wait(racing, return_when=asyncio.FIRST_COMPLETED)
        for task in pending:
            task.cancel()
        await ctx.receive("end", None)
        return [task.get_name() for task in done]

    handle = flow.enqueue_sync()
    kit.advance("1h")
    assert [wait.name for wait in handle.get_sync().waits] == ["end"]
    kit.send(handle, "answer", 1)
    kit.send(handle, "end")
    assert handle.result_sync() == ["timer"]


def test_wait_wakes_once_and_gives_results_in_order(tasks, kit):
    runs = []

    @tasks.task(retention=0)
    async def part(n: int) -> int:
        if n == 1:
            raise TaskError("One is bad.", code="bad")
        return n

    @tasks.task
    async def flow(ctx: Context, lenient: bool) -> list:
        runs.append(lenient)
        parts = [await part.options(parent=ctx, delay=60 * (4 - n)).enqueue(n) for n in range(4)]
        await parts[2].cancel()
        results = await ctx.wait(parts, return_exceptions=lenient)
        await ctx.sleep("nap", "1h")
        return [
            type(r).__name__ if isinstance(r, (TaskFailed, TaskCanceled)) else r for r in results
        ]

    lenient, strict = flow.enqueue_sync(True), flow.enqueue_sync(False)
    kit.advance("2h")
    assert lenient.result_sync() == [0, "TaskFailed", "TaskCanceled", 3]
    assert (strict.get_sync().error.code, runs.count(True), runs.count(False)) == ("bad", 3, 2)


def test_a_task_that_is_no_child_is_kept_while_it_is_awaited_and_no_longer(tasks, kit):
    brief = tasks.task(name="brief", retention=0)(lambda: 5).options(delay="1m").enqueue_sync()

    @tasks.task
    def flow(ctx: Context) -> list:
        results = ctx.wait_sync([tasks.handle(brief.id)])
        ctx.sleep("nap", "1d")
        return results

    handle = flow.enqueue_sync()
    kit.advance("2d")
    assert (handle.result_sync(), [task.name for task in kit.enqueued()]) == ([5], ["flow"])


def test_canceling_a_waiting_parent_cancels_its_child_and_a_retry_brings_both_back(tasks, kit):
    @tasks.task
    async def approve(ctx: Context) -> int:
        return await ctx.receive("n", int)

    @tasks.task
    async def flow(ctx: Context) -> int:
        return await ctx.step("approve", approve)

    handle = flow.enqueue_sync()
    kit.drain()
    assert handle.cancel_sync().status == "canceled"
    assert [step.status for step in kit.steps(handle)] == ["canceled"]
    handle.retry_sync()
    kit.drain()
    (child,) = kit.enqueued(approve)
    kit.send(child, "n", 4)
    assert handle.result_sync() == 4


async def test_no_wake_up_is_lost_between_two_workers(make_tasks):
    """Signals and children's endings race with the unloading, from other connections."""

    def build():
        tasks = make_tasks(concurrency=3)

        @tasks.task
        async def double(n: int) -> int:
            return 2 * n

        @tasks.task
        async def flow(ctx: Context) -> int:
            total = 0
            for _ in range(3):
                total += await ctx.step("double", double, await ctx.receive("n", int))
            parts = await double.options(parent=ctx).enqueue_many({"n": n} for n in range(4))
            return total + sum(await ctx.wait(parts))

        return tasks, flow

    (first, _), (second, _), (_, flow) = build(), build(), build()

    async def drive():
        handle = await flow.enqueue()
        for n in 1, 2, 3:
            await handle.send("n", n)
        return await handle.result(timeout=40), (await handle.get()).attempts

    async with first, second:
        assert await asyncio.gather(*(drive() for _ in range(30))) == [(24, 1)] * 30


@sqlite_only
async def test_a_short_sleep_stays_in_memory(tasks):
    runs = []

    @tasks.task
    async def flow(ctx: Context) -> None:
        runs.append(1)
        await ctx.sleep("blink", "20ms")

    async with tasks:
        await (await flow.enqueue()).result()
    assert runs == [1]
