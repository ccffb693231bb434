"""Steps, and plain starts on SQLite, need no transaction while nothing else waits to be written."""

import asyncio
import threading

import pytest

from longtasks import Context

from ...conftest import sqlite_only
from ...support.waiting import eventually


async def test_a_run_of_steps_opens_no_transaction_for_each(tasks, monkeypatch):
    @tasks.task
    async def flow(ctx: Context) -> int:
        return sum([await ctx.step("one", one) for _ in range(100)])

    async with tasks:
        channel, begun = tasks._service.store.writer.channel, []
        begin = channel.begin
        monkeypatch.setattr(channel, "begin", lambda: begun.append(1) or begin())
        handle = await flow.enqueue()
        assert await handle.result() == len(await handle.steps()) == 100
    assert 0 < len(begun) < 50


async def test_a_step_that_meets_a_lock_is_stored_afterwards_and_runs_once(tasks, engine, caplog):
    running, locked, ran = asyncio.Event(), asyncio.Event(), []

    async def work() -> int:
        running.set()
        await locked.wait()
        ran.append(1)
        return 7

    @tasks.task
    async def flow(ctx: Context) -> int:
        return await ctx.step("work", work)

    async with tasks:
        handle = await flow.enqueue()
        await running.wait()
        with engine.connect() as rival:
            lock = "LOCK longtasks_steps" if engine.name == "postgresql" else "BEGIN IMMEDIATE"
            rival.exec_driver_sql(lock)
            locked.set()
            # Not the writer's `failure`, which its next turn may clear before it is seen.
            await eventually(lambda: "is locked" in caplog.text)
        assert await handle.result() == 7
    assert (ran, [step.result for step in await handle.steps()]) == ([1], [7])


async def test_steps_without_a_pause_do_not_keep_the_worker_from_claiming(tasks, make_tasks):
    stepping, claimed = asyncio.Event(), asyncio.Event()

    @tasks.task
    async def flow(ctx: Context) -> None:
        while not claimed.is_set():
            await ctx.step("one", one)
            stepping.set()

    @tasks.task
    async def other() -> None:
        claimed.set()

    async with tasks:
        handle = await flow.enqueue()
        await stepping.wait()
        await make_tasks().task(other.__wrapped__).enqueue()  # so that no call brings a turn
        assert await handle.result() is None  # it would fail at the limit of steps


async def test_a_start_opens_a_transaction_only_on_postgres_or_with_a_key(tasks, monkeypatch):
    task = tasks.task(one)
    await task.enqueue()
    channel, begun = tasks._service.store.writer.channel, []
    begin = channel.begin
    monkeypatch.setattr(channel, "begin", lambda: begun.append(1) or begin())
    await task.enqueue()
    assert len(begun) == channel.postgres
    await task.options(key="once").enqueue()
    assert len(begun) == channel.postgres + 1


@sqlite_only
@pytest.mark.parametrize(("then", "transactions"), [(1, 1), (20, 1), (49, 1), (50, 0), (60, 0)])
async def test_fewer_starts_after_a_crowd_open_a_transaction_for_more_to_join(
    tasks, monkeypatch, then, transactions
):
    task = tasks.task(one)
    await task.enqueue()
    store, begun = tasks._service.store, []
    begin = store.writer.channel.begin

    async def in_one_batch(count):
        store.thread.post((release := threading.Event()).wait, 30)  # holds the writer up
        crowd = asyncio.gather(*(task.enqueue() for _ in range(count)))
        await eventually(lambda: len(store.writer._waiting) == count)
        release.set()
        await crowd

    await in_one_batch(50)
    monkeypatch.setattr(store.writer.channel, "begin", lambda: begun.append(1) or begin())
    for _ in range(3):
        await in_one_batch(then)
    assert len(begun) == transactions


@sqlite_only
async def test_a_start_that_meets_a_lock_is_stored_afterwards_and_once(tasks, engine, caplog):
    task = tasks.task(one)
    first = await task.enqueue()
    with engine.connect() as rival:
        rival.exec_driver_sql("BEGIN IMMEDIATE")
        starting = asyncio.create_task(task.enqueue())
        await eventually(lambda: "is locked" in caplog.text)
    second = await starting
    assert [task.id for task in (await tasks.list()).items] == [second.id, first.id]


async def one() -> int:
    return 1
