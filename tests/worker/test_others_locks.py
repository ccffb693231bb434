"""A task beside locks in PostgreSQL. It waits them out, unless they may be its own."""

import asyncio
import contextlib
import math
from pathlib import Path

import pytest
from sqlalchemy.orm import Session

from longtasks import Context, TaskFailed
from longtasks.store.engine import writer
from longtasks.store.engine.database import Locked
from longtasks.store.engine.postgres import Postgres
from longtasks.store.engine.turn import Lock, Turn
from longtasks.tasks import service

from ..apps import held_up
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


@pytest.fixture
def app(database_url, monkeypatch):
    monkeypatch.setattr(writer, "PATIENCE_LOCKED", 0)
    held_up.tasks.configure(database_url=database_url, shutdown_grace=0.1)
    yield held_up.tasks
    held_up.tasks.configure()


@contextlib.asynccontextmanager
async def joined_in_a_session(engine, type, what):
    """A start that raises its running twin's priority locks that task's row."""
    handle = await type.enqueue(what, url := engine.url.render_as_string(False))
    await eventually(Path("began").exists)
    with Session(engine) as session:
        twin = await type.options(session=session, priority=5).enqueue(what, url)
        assert twin.id == handle.id
        Path("go").touch()
        yield handle


WRITES = pytest.mark.parametrize(
    ("type", "what"),
    [(held_up.in_thread, what) for what in ("step", "checkpoint", "child")]
    + [(held_up.in_process, "checkpoint")],
)


@WRITES
async def test_another_callers_session_fails_no_task(app, engine, monkeypatch, type, what):
    async with app:
        await (await held_up.child.enqueue()).result()
        timeouts = count_timeouts(app, monkeypatch)
        async with joined_in_a_session(engine, type, what) as handle:
            await eventually(lambda: len(timeouts) > 6)
        assert await handle.result() == what


@WRITES
@pytest.mark.parametrize("own", ["open", "open, in a pool"])
async def test_a_task_that_waits_for_its_own_session_is_told(app, engine, type, what, own):
    Path("go").touch()
    async with app:
        handle = await type.enqueue(what, engine.url.render_as_string(False), own)
        with pytest.raises(TaskFailed, match="commit it first"):
            await handle.result()


@WRITES
async def test_a_lock_that_stays_is_reported_in_the_end(app, engine, monkeypatch, type, what):
    monkeypatch.setattr(service, "LONGEST_WAIT", 0.3)
    async with app:
        async with joined_in_a_session(engine, type, what) as handle:
            await eventually(Path("ended").exists)
        with pytest.raises(TaskFailed, match="locked by another transaction"):
            await handle.result()


@pytest.mark.parametrize("what", ["step", "checkpoint"])
async def test_a_task_behind_a_session_is_handed_on_at_a_shutdown(app, engine, caplog, what):
    await app.__aenter__()
    async with joined_in_a_session(engine, held_up.in_thread, what) as handle:
        await eventually(lambda: "is locked" in caplog.text)
        stopping = asyncio.ensure_future(app.__aexit__(None, None, None))
        await eventually(Path("ended").exists)
    await stopping
    async with app:
        assert await handle.result() == what


@pytest.mark.parametrize("write", ["progress", "step", "ending", "cancel"])
async def test_a_locked_row_holds_up_only_its_own_task(tasks, engine, caplog, monkeypatch, write):
    monkeypatch.setattr(writer, "PATIENCE_LOCKED", 600)
    began, locked = asyncio.Event(), asyncio.Event()

    @tasks.task
    async def behind(ctx: Context) -> object:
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
        handle = await behind.enqueue()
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
