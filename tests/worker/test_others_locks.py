"""A task beside locks in PostgreSQL. It waits out those of other workers, and not the host's."""

import asyncio
import contextlib
import math

import pytest
from sqlalchemy.orm import Session

from longtasks import Context, TaskFailed
from longtasks.store.engine import writer
from longtasks.store.engine.database import Locked
from longtasks.store.engine.postgres import Postgres
from longtasks.store.engine.turn import Lock, Turn

from ..conftest import postgres_only
from ..support.waiting import eventually, reaches

pytestmark = postgres_only
LOCK = "SELECT 1 FROM longtasks_tasks FOR UPDATE"


@pytest.fixture
def stepper(tasks, monkeypatch):
    monkeypatch.setattr(writer, "PATIENCE_LOCKED", 0)
    began, locked = asyncio.Event(), asyncio.Event()

    @tasks.task
    async def takes_a_step(ctx: Context) -> int:
        began.set()
        await locked.wait()
        return await ctx.step("one", lambda: 1)

    return takes_a_step, began, locked


def count_timeouts(tasks, monkeypatch):
    ours, timeouts = tasks._service.store.writer, []
    give_up = ours._give_up
    monkeypatch.setattr(ours, "_give_up", lambda *args: timeouts.append(1) or give_up(*args))
    return timeouts


async def test_a_worker_that_froze_with_a_lock_fails_no_task(
    tasks, database_url, stepper, monkeypatch
):
    type, began, locked = stepper
    async with tasks, contextlib.AsyncExitStack() as stack:
        handle, timeouts = await type.enqueue(), count_timeouts(tasks, monkeypatch)
        await began.wait()
        stack.push_async_callback((frozen := Postgres(database_url, 600).channel()).close)
        await frozen.begin()
        await frozen.rows(LOCK)
        locked.set()
        await eventually(lambda: timeouts)
        await frozen.rollback()
        assert await handle.result() == 1


async def test_a_lock_that_may_be_the_tasks_own_is_reported(tasks, engine, stepper, monkeypatch):
    type, began, locked = stepper
    async with tasks:
        handle, timeouts = await type.enqueue(), count_timeouts(tasks, monkeypatch)
        await began.wait()
        with engine.begin() as connection:
            connection.exec_driver_sql(LOCK)
            locked.set()
            await eventually(lambda: timeouts)
        with pytest.raises(TaskFailed, match="Locked"):
            await handle.result()


@pytest.mark.parametrize("write", ["progress", "step", "ending", "cancel"])
async def test_a_locked_row_holds_up_only_its_own_task(tasks, engine, caplog, monkeypatch, write):
    monkeypatch.setattr(writer, "PATIENCE_LOCKED", 600)
    began, locked = asyncio.Event(), asyncio.Event()

    @tasks.task
    async def held_up(ctx: Context) -> object:
        began.set()
        await locked.wait()
        if write == "progress":
            ctx.progress(1)
        if write == "step":
            await ctx.step("one", lambda: 1)
        if write != "ending":
            await committed.wait()
        return write

    @tasks.task
    async def other() -> None: ...

    committed = asyncio.Event()
    async with tasks:
        handle = await held_up.enqueue()
        await began.wait()
        with engine.connect() as rival:
            rival.exec_driver_sql(LOCK)
            locked.set()
            waiting = asyncio.ensure_future(handle.cancel() if write == "cancel" else locked.wait())
            await eventually(lambda: "is locked" in caplog.text)
            for _ in range(150):  # behind a whole wait for the lock each, these would never end
                await (await other.enqueue()).result()
            rival.commit()
        await waiting
        if write == "cancel":
            await reaches(handle, "canceled")
        else:
            committed.set()
            assert await handle.result() == write
    assert [record.levelname for record in caplog.records] == ["WARNING"]


async def test_starts_behind_an_open_session_stall_the_others_only_once(
    tasks, engine, caplog, monkeypatch
):
    monkeypatch.setattr(writer, "PATIENCE_LOCKED", 600)
    monkeypatch.setattr(writer, "_WARY", 600)

    @tasks.task(unique=True)
    async def reindex() -> None:
        await answered.wait()

    @tasks.task
    async def other(ctx: Context) -> int:
        return await ctx.step("one", lambda: 1)

    answered, waits = asyncio.Event(), []
    async with tasks:
        await (await other.enqueue()).result()
        channel = tasks._service.store.writer.channel
        rows = channel.rows

        async def note_the_wait(sql, **parameters):
            timeout = (await rows("SHOW lock_timeout"))[0][0]
            try:
                return await rows(sql, **parameters)
            except Locked:
                waits.append(timeout)
                raise

        monkeypatch.setattr(channel, "rows", note_the_wait)
        with Session(engine) as session:
            first = await reindex.options(session=session).enqueue()
            starts = [asyncio.ensure_future(reindex.enqueue()) for _ in range(250)]
            await eventually(lambda: len(waits) > 250)
            for _ in range(3):  # each shares its turn with a start that must wait
                starts.append(asyncio.ensure_future(reindex.enqueue()))
                before, bystander = len(waits), await other.enqueue()
                assert len(waits) - before < 100
                assert await bystander.result() == 1
            session.commit()
        assert {handle.id for handle in await asyncio.gather(*starts)} == {first.id}
        answered.set()
    assert waits[0] == "1200ms" and set(waits[1:]) == {"50ms", "5ms"}
    assert {record.levelname for record in caplog.records} == {"WARNING"}


async def test_a_claim_that_meets_our_own_lock_just_after_the_hosts_is_no_outage(
    tasks, database_url, caplog, monkeypatch
):
    @tasks.task(limit=1)
    async def limited() -> int:
        return 1

    async with tasks, contextlib.AsyncExitStack() as stack:
        ours, worker = tasks._service.store.writer, tasks._service.store.writer.claimer
        ours._wary_until, failed, turn_failed = math.inf, [], worker.turn_failed
        monkeypatch.setattr(worker, "turn_failed", lambda: failed.append(1) or turn_failed())
        stack.push_async_callback((rival := Postgres(database_url, 600).channel()).close)
        await rival.begin()
        await Turn(rival, 0).lock(Lock.LIMITS)
        handle = await limited.enqueue()
        await eventually(lambda: len(failed) > 5)
        await rival.rollback()
        assert await handle.result() == 1
    assert not caplog.records
