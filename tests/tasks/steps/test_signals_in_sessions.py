"""On PostgreSQL, a signal in an open transaction holds nothing up, and arrives at the commit."""

import asyncio

import pytest
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlmodel import Session, create_engine

from longtasks import Context, testing

from ...conftest import postgres_only
from ...support.waiting import eventually, reaches

pytestmark = postgres_only


@pytest.fixture
def collect(tasks):
    @tasks.task
    async def collect(ctx: Context, count: int) -> list:
        await ctx.step("first", lambda: 1)
        return [await ctx.receive("n", object) for _ in range(count)]

    return collect


@pytest.mark.parametrize("driver", ["psycopg", "asyncpg"])
async def test_the_task_goes_on_meanwhile_and_takes_what_has_committed(
    tasks, collect, engine, driver
):
    handle = await collect.enqueue(5)
    hosts = create_async_engine(engine.url.set(drivername=f"postgresql+{driver}"))

    async def has_taken_two():
        return [step.result for step in await handle.steps()][1:3] == [1, 2]

    async with AsyncSession(hosts) as session, tasks:
        await handle.send("n", 3, session=session)
        await handle.send("n", 4, session=session)
        await handle.send("n", 1)
        async with AsyncSession(hosts) as another, another.begin():
            await handle.send("n", 2, session=another)
        await eventually(has_taken_two)
        await session.commit()
        await handle.send("n", 5)
        assert await handle.result() == [1, 2, 3, 4, 5]
    await hosts.dispose()


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
async def test_it_follows_the_signals_that_its_snapshot_does_not_see(tasks, collect, engine, level):
    handle = await collect.enqueue(4)
    with Session(engine.execution_options(isolation_level=level)) as session:
        session.connection().exec_driver_sql("SELECT 1")
        await handle.send("n", 1)
        await handle.send("n", 2)
        await handle.send("n", 3, session=session)
        await handle.send("n", 4, session=session)
        session.commit()
    async with tasks:
        assert await handle.result() == [1, 2, 3, 4]


async def test_transactions_that_signal_in_opposite_orders_wait_for_no_lock(tasks, collect, engine):
    handles = [await collect.enqueue(2) for _ in range(2)]
    with Session(engine) as one, Session(engine) as other, engine.connect() as rival:
        rival.exec_driver_sql("SELECT 1 FROM longtasks_tasks FOR UPDATE")
        for value, (session, order) in enumerate([(one, handles), (other, handles[::-1])]):
            session.connection().exec_driver_sql("SET LOCAL lock_timeout = 1")
            for handle in order:
                await handle.send("n", value, session=session)
        other.commit()
        one.commit()
    async with tasks:  # both have the first place in the order, and neither is lost
        assert [await handle.result() for handle in handles] == [[0, 1]] * 2


async def test_a_task_that_is_locked_at_the_commit_is_woken_afterwards(tasks, collect, engine):
    async with tasks:
        locked, free = [await collect.enqueue(1) for _ in range(2)]
        await reaches(locked, "waiting")
        await reaches(free, "waiting")
        with engine.connect() as rival, Session(engine) as session:
            rival.exec_driver_sql(
                f"SELECT 1 FROM longtasks_tasks WHERE id = '{locked.id}' FOR SHARE"
            )
            await locked.send("n", 1, session=session)
            await free.send("n", 2, session=session)
            session.commit()
            assert await free.result() == [2]
        assert await locked.result() == [1]


async def test_signals_that_commit_while_no_worker_runs_wake_their_tasks(tasks, collect, engine):
    async with tasks:
        handles = await collect.enqueue_many([{"count": 1}] * 120)  # more than one turn wakes
        for handle in handles:
            await reaches(handle, "waiting")
    with Session(engine) as session, session.begin():
        for value, handle in enumerate(handles):
            await handle.send("n", value, session=session)
    async with tasks:
        assert [await handle.result() for handle in handles] == [[n] for n in range(120)]


async def test_the_test_kit_runs_a_task_that_a_session_has_signalled(
    tasks, collect, engine, database_url
):
    with testing.isolated(tasks, database_url=database_url) as kit:
        handle = await collect.enqueue(1)
        await kit.drain_async()
        with Session(engine) as session, session.begin():
            await handle.send("n", 1, session=session)
        await kit.drain_async()
        assert (await handle.get()).result == [1]


async def test_a_two_phase_commit_starts_and_wakes_tasks(own_cluster, make_tasks):
    tasks = make_tasks(database_url=own_cluster.url)
    engine = create_engine(own_cluster.url.replace("postgresql:", "postgresql+psycopg:"))

    @tasks.task
    async def receive(ctx: Context) -> int:
        return await ctx.receive("n", int)

    async with tasks:
        with Session(engine, twophase=True) as session:
            handle = await receive.options(session=session).enqueue()
            session.commit()
            await reaches(handle, "waiting")
            await handle.send("n", 1, session=session)
            session.commit()
        assert await handle.result() == 1
    engine.dispose()


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ", "AUTOCOMMIT"])
async def test_it_wakes_the_task_whoever_commits(tasks, collect, engine, level):
    async with tasks:
        await reaches(handle := await collect.enqueue(1), "waiting")
        with engine.connect().execution_options(isolation_level=level) as connection:
            connection.begin()
            await handle.send("n", 1, session=Session(connection))
            if level != "AUTOCOMMIT":
                connection.exec_driver_sql("COMMIT")  # which SQLAlchemy does not notice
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

    def marks():
        with engine.connect() as connection:
            return connection.exec_driver_sql("SELECT must_wake FROM longtasks_signals").all()

    assert marks() == [(True,)]
    async with tasks:
        await eventually(lambda: marks() == ([] if deleted else [(False,)]))


async def test_it_wakes_a_child_behind_its_limit_and_then_the_parent(tasks, engine):
    blocking, release = asyncio.Event(), asyncio.Event()

    @tasks.task(limit=1)
    async def child(ctx: Context, listens: bool) -> object:
        if listens:
            return await ctx.receive("n", int)
        blocking.set()
        return await release.wait()

    @tasks.task
    async def parent(ctx: Context) -> object:
        return await ctx.step("child", child, True)

    async def the_child():
        return (await tasks.list(name="child", status="waiting")).items

    async with tasks:
        await reaches(top := await parent.enqueue(), "waiting")
        listener = tasks.handle((await eventually(the_child))[0].id)
        await child.enqueue(False)
        await blocking.wait()
        with Session(engine) as session, session.begin():
            await listener.send("n", 7, session=session)
        await reaches(listener, "queued")
        assert (await top.get()).status == "waiting"
        release.set()
        assert await top.result() == 7


async def test_one_whose_task_expires_before_the_commit_leaves_nothing(tasks, engine):
    @tasks.task(retention=0)
    async def brief(ctx: Context) -> None:
        await ctx.receive("n", int)

    def count(table):
        with engine.connect() as connection:
            return connection.exec_driver_sql(f"SELECT count(*) FROM longtasks_{table}").scalar()

    async with tasks:
        await reaches(handle := await brief.enqueue(), "waiting")
        with Session(engine) as session, session.begin():
            await handle.send("n", 1, session=session)
            await handle.cancel()
            await eventually(lambda: count("tasks") == 0)
        await eventually(lambda: count("signals") == 0)
