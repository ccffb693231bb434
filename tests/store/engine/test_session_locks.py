"""What a call reads in a caller's session still holds when it writes, whatever the driver does."""

import asyncio
import threading

import pytest
import sqlalchemy
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlmodel import Session

from longtasks import Conflict, Context

from ...conftest import sqlite_only
from ...support.waiting import eventually, reaches

WRITES = ("INSERT", "UPDATE", "DELETE")


def before_its_first_write(engine, rival):
    """Has a coroutine function run to its end, just as a thread's session is about to write."""
    loop, done = asyncio.get_running_loop(), []

    @sqlalchemy.event.listens_for(engine, "before_cursor_execute")
    def step_in(connection, cursor, statement, *_):
        if not done and statement.lstrip().startswith(WRITES):
            done.append(asyncio.run_coroutine_threadsafe(rival(), loop).result())

    return done


@sqlite_only
async def test_a_signal_wakes_a_task_that_began_to_wait_while_it_was_being_sent(tasks, engine):
    go = asyncio.Event()

    @tasks.task
    async def receive(ctx: Context) -> int:
        await go.wait()
        return await ctx.receive("n", int)

    async def begin_to_wait():
        go.set()
        await reaches(handle, "waiting")

    def send():
        with Session(engine) as session, session.begin():
            handle.send_sync("n", 1, session=session)

    async with tasks:
        await reaches(handle := await receive.enqueue(), "running")
        stepped_in = before_its_first_write(engine, begin_to_wait)
        await asyncio.to_thread(send)
        assert stepped_in and (await reaches(handle, "succeeded")).result == 1


@sqlite_only
async def test_a_parent_that_is_canceled_meanwhile_gets_no_child(tasks, engine):
    go, refusals = threading.Event(), []

    @tasks.task
    async def child() -> None: ...

    @tasks.task
    def parent(ctx: Context) -> None:
        go.wait()
        try:
            with Session(engine) as session, session.begin():
                child.options(parent=ctx, session=session).enqueue_sync()
        except Conflict as refusal:
            refusals.append(refusal)

    async with tasks:
        await reaches(handle := await parent.enqueue(), "running")
        before_its_first_write(engine, handle.cancel)
        go.set()
        await eventually(lambda: refusals)
        assert [task.id for task in (await tasks.list()).items] == [handle.id]


async def test_a_start_in_an_autocommit_session_is_still_all_or_nothing(tasks, engine):
    @tasks.task
    async def work() -> None: ...

    @sqlalchemy.event.listens_for(engine, "before_cursor_execute")
    def break_between_key_and_task(connection, cursor, statement, *_):
        assert "INSERT INTO longtasks_tasks" not in statement, "the key has committed alone"

    with Session(engine.execution_options(isolation_level="AUTOCOMMIT")) as session:
        handle = await work.options(session=session, key="once").enqueue()
        assert (await handle.get()).status == "queued"
    assert (await work.options(key="once").enqueue()).id == handle.id


@pytest.mark.parametrize("level", ["AUTOCOMMIT", "SERIALIZABLE"])
async def test_a_transaction_is_joined_however_it_began(tasks, engine, level):
    @tasks.task
    async def work() -> None: ...

    await tasks.list()  # makes the tables
    driver = {"sqlite": "aiosqlite", "postgresql": "asyncpg"}[backend := engine.name]
    hosts = create_async_engine(engine.url.set(drivername=f"{backend}+{driver}"))
    async with AsyncSession(hosts.execution_options(isolation_level=level)) as session:
        if level == "AUTOCOMMIT":
            await session.execute(sqlalchemy.text("BEGIN"))
        await work.options(session=session).enqueue()
        await session.execute(sqlalchemy.text("ROLLBACK"))
        await session.rollback()
    await hosts.dispose()
    assert not (await tasks.list()).items


@sqlite_only
@pytest.mark.parametrize("is_open", [True, False], ids=["in an app", "in a script"])
async def test_a_first_call_waits_for_the_lock_after_a_plain_begin(tasks, engine, is_open):
    """SQLite lets a transaction wait for the lock only if it has not read yet."""

    @tasks.task
    async def work() -> None: ...

    with Session(engine) as session, session.begin():
        await work.options(session=session).enqueue()  # makes the tables
    if is_open:
        await tasks.list()
    with engine.connect() as rival, Session(engine) as session:
        session.connection().exec_driver_sql("BEGIN")
        rival.exec_driver_sql("UPDATE longtasks_tasks SET title = 'rival'")

        @sqlalchemy.event.listens_for(session.connection(), "before_cursor_execute")
        def commit_the_rival(connection, cursor, statement, *_):
            if statement.lstrip().startswith(WRITES):
                rival.commit()

        await work.options(session=session).enqueue()
        session.commit()
    assert len((await tasks.list()).items) == 2
