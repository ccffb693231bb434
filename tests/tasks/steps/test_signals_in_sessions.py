"""On PostgreSQL, a signal in an open transaction holds nothing up, and arrives at the commit."""

import asyncio

import pytest
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlmodel import Session

from longtasks import Context

from ...conftest import postgres_only
from ...support.waiting import reaches

pytestmark = postgres_only


@pytest.fixture
def collect(tasks):
    @tasks.task
    async def collect(ctx: Context, count: int) -> list:
        await ctx.step("first", lambda: 1)
        return [await ctx.receive("n", object) for _ in range(count)]

    return collect


@pytest.mark.parametrize("driver", ["psycopg", "asyncpg"])
async def test_the_task_goes_on_meanwhile_and_gets_signals_in_the_order_of_their_commits(
    tasks, collect, engine, driver
):
    handle = await collect.enqueue(4)
    hosts = create_async_engine(engine.url.set(drivername=f"postgresql+{driver}"))
    async with AsyncSession(hosts) as session, tasks:
        await handle.send("n", 3, session=session)
        await handle.send("n", 4, session=session)
        await handle.send("n", 1)
        async with AsyncSession(hosts) as another, another.begin():
            await handle.send("n", 2, session=another)
        await reaches(handle, "waiting")
        await session.commit()
        assert await handle.result() == [1, 2, 3, 4]
    await hosts.dispose()


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ", "AUTOCOMMIT"])
async def test_it_wakes_the_task_whoever_commits(tasks, collect, engine, level):
    async with tasks:
        await reaches(handle := await collect.enqueue(1), "waiting")
        with engine.connect().execution_options(isolation_level=level) as connection:
            connection.begin()
            await handle.send("n", 1, session=Session(connection))
            if level != "AUTOCOMMIT":
                connection.commit()
            assert await handle.result() == [1]


async def test_what_is_rolled_back_or_repeated_is_not_sent(tasks, collect, engine):
    async with tasks:
        await reaches(handle := await collect.enqueue(3), "waiting")
        with Session(engine) as session:
            await handle.send("n", "undone", session=session)
            session.rollback()
            await handle.send("n", 1, "one", session=session)
            savepoint = session.begin_nested()
            await handle.send("n", "undone", session=session)
            savepoint.rollback()
            await handle.send("n", "again", "one", session=session)
            with session.begin_nested():
                await handle.send("n", 2, session=session)
            rival = asyncio.ensure_future(handle.send("n", "again", "one"))
            await asyncio.to_thread(session.commit)
        await rival
        await handle.send("n", 3)
        assert await handle.result() == [1, 2, 3]


@pytest.mark.parametrize("deleted", [False, True])
async def test_a_task_that_ends_meanwhile_does_not_fail_the_commit(tasks, collect, engine, deleted):
    handle = await collect.enqueue(1)
    with Session(engine) as session:
        await handle.send("n", 1, session=session)
        await handle.cancel()
        if deleted:
            with engine.begin() as connection:
                connection.exec_driver_sql("DELETE FROM longtasks_tasks")
        session.commit()
    with engine.connect() as connection:
        numbers = connection.exec_driver_sql("SELECT number FROM longtasks_signals").scalars().all()
    assert numbers == ([] if deleted else [1])
