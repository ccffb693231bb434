"""`options(session=...)`: a task that commits or rolls back with the caller's own transaction."""

import asyncio

import pytest
import sqlalchemy
from sqlalchemy.ext.asyncio import create_async_engine
from sqlmodel import Session
from sqlmodel.ext.asyncio.session import AsyncSession

from longtasks import ConfigError, Context, File, InvalidInput, Unavailable
from longtasks.store import workers
from longtasks.store.engine import writer

from ...conftest import postgres_only, sqlite_only
from ...support.waiting import eventually, reaches

ORDER = sqlalchemy.text("INSERT INTO orders VALUES (1)")


@pytest.fixture
def ship(tasks, engine):
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE orders (id integer)")

    @tasks.task(unique=True)
    def ship(order: int, label: File | None = None) -> str:
        with label.open("r") as text:
            return f"{order} {text.read()}"

    return ship


async def test_a_sync_session_on_a_database_that_has_no_tables_of_ours_yet(tasks, engine, ship):
    for order, end in (1, Session.rollback), (2, Session.commit):
        with Session(engine) as session:
            session.connection().execute(ORDER)
            handle = ship.options(session=session, key=f"k{order}").enqueue_sync(order, b"fragile")
            end(session)
    assert [task.id for task in (await tasks.list()).items] == [handle.id]
    async with tasks:
        assert await handle.result() == "2 fragile"


async def test_an_async_session_beside_a_running_worker(tasks, database_url, ship):
    url = database_url.replace("sqlite:", "sqlite+aiosqlite:").replace(
        "postgresql:", "postgresql+asyncpg:"
    )
    engine = create_async_engine(url)
    async with tasks, AsyncSession(engine) as session:
        await ship.options(session=session).enqueue_many([{"order": 1}, {"order": 2}])
        assert (await tasks.list()).items == []
        await session.rollback()
        handle = await ship.options(session=session).enqueue(3, b"heavy")
        await session.commit()
        assert await handle.result() == "3 heavy"
        assert len((await tasks.list()).items) == 1
        with pytest.raises(InvalidInput, match="await enqueue"):
            ship.options(session=session).enqueue_sync(4)
    await engine.dispose()


@sqlite_only
async def test_a_plain_enqueue_inside_an_open_write_names_session(tasks, engine, ship, monkeypatch):
    monkeypatch.setattr(writer, "PATIENCE_LOCKED", 0.1)
    await tasks.list()
    with Session(engine) as session:
        session.connection().execute(ORDER)
        with pytest.raises(Unavailable, match=r"session="):
            await ship.enqueue(1)
    handle = await ship.enqueue(2)
    assert [task.id for task in (await tasks.list()).items] == [handle.id]


@postgres_only
async def test_a_key_that_an_open_transaction_holds_delays_only_its_rival(tasks, engine, ship):
    with Session(engine) as session:
        first = await ship.options(session=session, key="k").enqueue(1)
        rival = asyncio.ensure_future(ship.options(key="k").enqueue(1))
        await ship.enqueue(2)
        assert not rival.done()
        session.commit()
    assert (await rival).id == first.id


@pytest.mark.parametrize("url", ["sqlite://", "sqlite:///:memory:"])
async def test_a_session_in_memory_is_told_to_use_a_file(ship, url):
    other = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    with Session(other) as session, pytest.raises(ConfigError, match=r"in-memory.*Use a file"):
        await ship.options(session=session).enqueue(1)


async def test_a_session_on_another_database_is_refused(ship):
    other = sqlalchemy.create_engine("sqlite:///other.db", poolclass=sqlalchemy.NullPool)
    with Session(other) as session, pytest.raises(ConfigError, match=r"other\.db.*database_url"):
        await ship.options(session=session).enqueue(1)
    with pytest.raises(InvalidInput, match="not a SQLAlchemy"):
        await ship.options(session=other).enqueue(1)


async def test_a_checkpoint_inside_the_tasks_own_transaction_fails_and_does_not_hang(
    tasks, engine, ship, monkeypatch
):
    monkeypatch.setattr(writer, "PATIENCE_LOCKED", 0.1)

    @tasks.task
    def careless(ctx: Context) -> None:
        with Session(engine) as session:
            ship.options(session=session, parent=ctx).enqueue_sync(1)
            ctx.checkpoint(1)

    async with tasks:
        assert "commit it first" in (await reaches(await careless.enqueue(), "failed")).error.detail


@postgres_only
async def test_a_heartbeat_does_not_wait_for_every_call_behind_an_open_transaction(
    tasks, engine, ship, monkeypatch
):
    monkeypatch.setattr(writer, "PATIENCE_LOCKED", 600)
    waits = []
    link = (await tasks._service.open()).writer.channel
    rollback = link.rollback
    monkeypatch.setattr(link, "rollback", lambda: (waits.append(1), rollback())[1])
    with Session(engine) as session:
        await ship.options(session=session).enqueue(1)
        rivals = asyncio.gather(*(ship.enqueue(1) for _ in range(300)))
        await eventually(lambda: waits)
        await tasks._service.write(workers.beat, "any", 15, False)
        assert len(waits) <= 31  # the first wait, and 150 ms of brief ones
    assert len({handle.id for handle in await rivals}) == 1
