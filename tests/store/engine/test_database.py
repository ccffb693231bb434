"""Databases that are locked, full, down, pooled, shared with the host, or badly named."""

import asyncio
import contextlib
import os
import resource
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import httpx
import pytest
import sqlalchemy

from longtasks import ConfigError, Context, LongTasks, Unavailable
from longtasks.store import workers
from longtasks.store.engine import sqlite
from longtasks.tasks import operations

from ...conftest import missing, postgres_only, serving, sqlite_only
from ...support.postgres import as_unprivileged, free_port
from ...support.proxy import Proxy
from ...support.waiting import eventually, reaches, until

APP = "tests.apps.work"


async def test_four_processes_start_on_an_empty_database_and_keep_a_limit(work, launch, engine):
    server = launch.uvicorn(f"{APP}:app", "--workers", 4, "--no-access-log")

    async def four():
        return len(await work.tasks._service.read(workers.everyone)) == 4

    await eventually(four)
    async with httpx.AsyncClient(base_url=server.url, timeout=60, limits=httpx.Limits()) as client:
        with engine.connect() as rival:
            lock = "LOCK longtasks_tasks" if engine.name == "postgresql" else "BEGIN IMMEDIATE"
            rival.exec_driver_sql(lock)
            starts = asyncio.gather(
                *(client.post("/tasks/limited", json={"group": f"g{n % 2}"}) for n in range(200))
            )
            assert not (await asyncio.wait([starts], timeout=1))[0]  # the lock is held for 1 s
        responses = await starts
    assert {response.status_code for response in responses} == {202}
    for response in responses:
        await work.tasks.handle(response.json()["id"]).result()
    lines = [line.split()[0] for line in Path("notes.log").read_text().splitlines()]
    for group in "g0", "g1":
        steps = [1 if line.endswith("in") else -1 for line in lines if line.startswith(group)]
        assert len(steps) == 200
        assert max(sum(steps[:n]) for n in range(200)) <= 2


@sqlite_only
def test_a_server_that_creates_the_tables_does_not_keep_alembic_in_memory(launch):
    Path("lean.py").write_text(
        "import sys, longtasks\ntasks = longtasks.LongTasks()\n"
        "@tasks.task(expose=True)\ndef modules() -> list[str]:\n    return list(sys.modules)\n"
    )
    modules = launch.serve("lean.py").http.post("/tasks/modules?wait=30").json()["result"]
    assert {"alembic", "fastapi", "httpx", "rich"} & set(modules) == {"fastapi"}


@sqlite_only
def test_a_start_up_that_fails_after_opening_the_database_exits_with_the_cause(launch):
    Path("broken.py").write_text(
        "import contextlib, longtasks\n"
        "@contextlib.asynccontextmanager\n"
        "async def lifespan(tasks):\n"
        "    await tasks.list()\n"
        "    raise OSError('no model file')\n"
        "    yield\n"
        "tasks = longtasks.LongTasks(lifespan=lifespan)\n"
    )
    for command in ["worker"], ["serve", "--port", 0]:
        done = launch.run(*command, "broken.py")
        assert done.returncode != 0
        assert "no model file" in done.stderr


@sqlite_only
async def test_a_full_disk_answers_503_loses_nothing_and_recovers(work, launch):
    server = launch.serve(APP, "--no-access-log")
    accepted = server.http.post("/tasks/hold_thread", json={"label": "before"}).json()
    until(lambda: work.notes("before"))
    # No file of the server's may grow: the database's log is past this size, and its own is not.
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (20_000, unlimited))
    refused = server.http.post("/tasks/hold_async", json={"label": "during"})
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert "disk" in refused.json()["detail"]
    work.release("before")
    assert server.http.get(accepted["url"]).json()["status"] == "running"
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    await reaches(work.tasks.handle(accepted["id"]), "succeeded", attempts=1)
    assert server.http.post("/tasks/hold_async", json={"label": "after"}).status_code == 202
    assert len((await work.tasks.list()).items) == 2


@pytest.mark.parametrize("mode", ["fast", "immediate"])
async def test_a_postgres_outage_answers_503_and_costs_no_task(own_cluster, mode):
    first, second = (LongTasks(database_url=own_cluster.url, lease=1) for _ in range(2))
    starts, down = [], threading.Event()

    @first.task(expose=True)
    async def child() -> int:
        return 1

    @first.task
    def returns_meanwhile(ctx: Context, uses_database: bool) -> int:
        starts.append(ctx.id)
        down.wait()
        return child.options(parent=ctx).enqueue_sync().result_sync() if uses_database else 1

    @first.task
    async def connects_meanwhile(ctx: Context) -> None:
        starts.append(ctx.id)
        await asyncio.to_thread(down.wait)
        # As a child process does at its first step.
        with contextlib.closing(LongTasks(database_url=own_cluster.url)._service) as service:
            await service.open()

    async with serving(first) as client, second:
        handles = await returns_meanwhile.enqueue_many({"uses_database": b} for b in (False, True))
        handles.append(await connects_meanwhile.enqueue())
        await eventually(lambda: len(starts) == 3)
        await asyncio.to_thread(own_cluster.stop, mode)
        down.set()
        # The start waits 1.5 s before it gives up, so the outage outlasts the lease.
        for response in (
            await client.post("/tasks/child"),
            await client.get(f"/tasks/{handles[0].id}"),
        ):
            assert (response.status_code, response.headers["retry-after"]) == (503, "1")
            assert str(own_cluster.port) not in response.text
        assert "database" in (await client.get("/ops/health")).json()["detail"]
        await asyncio.to_thread(own_cluster.start)
        for handle in handles:
            await reaches(handle, "succeeded", attempts=1, interruptions=0)
        assert (await client.get("/ops/health")).status_code == 200
    assert len(starts) == 3


@postgres_only
@pytest.mark.parametrize("lost", ["enqueue", "claim", "finish"])
async def test_a_lost_commit_reply_neither_loses_nor_repeats_a_task(database_url, make_tasks, lost):
    with contextlib.closing(Proxy(database_url)) as proxy:
        tasks, starts = make_tasks(database_url=proxy.url), []

        @tasks.task(unique=True)
        async def once(text: str) -> str:
            starts.append(text)
            return "the-result"

        async with tasks:
            proxy.lose_reply_after = {"finish": b"the-result"}.get(lost, b"the-argument")
            starter = make_tasks().task(once.__wrapped__) if lost == "claim" else once
            handle = await starter.options(key="k").enqueue("the-argument")
            await reaches(handle, "succeeded", attempts=1)
            await eventually(lambda: proxy.lost == 1)
        assert (starts, len((await tasks.list()).items)) == (["the-argument"], 1)


@postgres_only
async def test_work_and_results_arrive_when_notifications_are_lost(database_url, make_tasks):
    async def echo(n: int) -> int:
        return n

    with contextlib.closing(Proxy(database_url)) as proxy:
        worker, caller = make_tasks(database_url=proxy.url), make_tasks(database_url=proxy.url)
        worker.task(echo)
        remote = caller.task(echo)
        async with worker:
            assert await (await remote.enqueue(1)).result() == 1
            proxy.mute_listeners = True
            assert await (await remote.enqueue(2)).result() == 2


@postgres_only
async def test_a_waiting_script_listens_again_once_its_connection_is_lost(
    make_tasks, engine, monkeypatch, caplog
):
    monkeypatch.setattr("longtasks.store.store.POLL", 3600)
    worker, caller = make_tasks(), make_tasks()

    async def echo(n: int) -> int:
        return n

    worker.task(echo)
    handle, channel = await caller.task(echo).enqueue(1), caller._service.store.writer.channel
    result = asyncio.ensure_future(handle.result())
    await eventually(lambda: channel.listens)
    lost = channel._connection
    with engine.connect() as connection:
        connection.exec_driver_sql(f"SELECT pg_terminate_backend({lost.get_server_pid()})")
    await eventually(lambda: channel.listens and channel._connection is not lost)
    async with worker:
        assert await result == 1
    assert not caplog.records  # a server may end any idle session, and that is no outage


async def test_topics_alone_carry_work_progress_and_cancels_between_processes(
    make_tasks, monkeypatch
):
    monkeypatch.setattr("longtasks.store.store.POLL", 3600)
    worker, caller, go = make_tasks(), make_tasks(), asyncio.Event()

    async def slow(ctx: Context) -> None:
        await go.wait()
        ctx.progress(1)
        await asyncio.Event().wait()

    worker.task(slow)
    async with worker:
        handle = await caller.task(slow).enqueue()
        await reaches(handle, "running")
        service = caller._service
        watching = asyncio.ensure_future(
            operations.wait(
                service, await operations.get(service, handle.id), 40, to_end=False, waits=set()
            )
        )
        go.set()
        assert (await watching).progress
        await handle.cancel()
        await reaches(handle, "canceled")


@postgres_only
async def test_everything_works_behind_pgbouncer_in_transaction_mode(database_url, work):
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        missing("PgBouncer is skipped: it is not installed.")
    url, port = sqlalchemy.make_url(database_url), free_port()
    password = f"password={url.password}" if url.password else ""
    config = (
        f"[databases]\n* = host={url.host} port={url.port or 5432} user={url.username} {password}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
    )
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(config), file.flush(), os.chmod(file.name, 0o644)
        with subprocess.Popen([program, "-q", file.name], **as_unprivileged()) as bouncer:
            try:
                work.tasks.configure(database_url=str(url.set(host="127.0.0.1", port=port)))

                async def opens():
                    with contextlib.suppress(Unavailable):
                        return await work.tasks.list()

                @work.tasks.task
                async def stepped(ctx: Context) -> list[int]:
                    return [await ctx.step("number", abs, n) for n in range(5)]

                await eventually(opens)
                await work.tasks.jobs.save("j", task="square", args={"n": 9}, start_at="0s")
                async with work.tasks:
                    assert work.tasks._service.store.database.pooled
                    handles = await work.limited.enqueue_many([{"group": "g"}] * 20)
                    handles.append(await work.total["async"].enqueue(5))
                    handles.append(await work.shout["thread"].enqueue(b"quiet"))
                    await asyncio.gather(*(handle.result() for handle in handles))
                    await eventually(lambda: work.notes("square-9"))
                    assert await (await stepped.enqueue()).result() == [0, 1, 2, 3, 4]
            finally:
                bouncer.kill()


@postgres_only
@pytest.mark.parametrize(
    ("scheme", "query"),
    [
        ("postgres", "?sslmode=disable"),
        ("postgresql+psycopg2", "?sslmode=prefer&channel_binding=prefer&connect_timeout=10"),
        ("postgresql+asyncpg", "?ssl=disable&application_name=mine"),
    ],
)
async def test_postgres_urls_as_hosts_hand_them_out(database_url, make_tasks, scheme, query):
    tasks = make_tasks(database_url=database_url.replace("postgresql", scheme, 1) + query)
    assert (await tasks.list()).items == []


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("longtasks.db", "not a URL"),
        ("mysql://user:hunter2@host/db", "'mysql', which is unsupported"),
        ("sqlite://", "names no file"),
        ("sqlite:///:memory:", "names no file"),
        ("sqlite:////dev/null/tasks.db", "writable place"),
        ("sqlite:///notes.txt", "notes.txt.*not a database"),
        ("postgres://user:hunter2@127.0.0.1:{port}/db", r"Cannot open.*user:\*\*\*@"),
    ],
)
async def test_a_bad_database_url_names_the_cause_and_no_password(url, message):
    Path("notes.txt").write_text("not a database\n" * 100)
    with pytest.raises((ConfigError, Unavailable), match=message) as caught:
        async with LongTasks(database_url=url.format(port=free_port())):
            pass
    assert "hunter2" not in str(caught.value)


async def test_postgres_without_the_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "asyncpg", None)
    monkeypatch.delitem(sys.modules, "longtasks.store.engine.postgres", raising=False)
    with pytest.raises(ConfigError, match=r"longtasks\[postgres\]"):
        await LongTasks(database_url="postgresql://localhost/none").list()


async def test_one_bad_write_fails_alone(tasks):
    @tasks.task
    async def fine() -> None: ...

    async def bad(turn):
        await turn.rows("INSERT INTO longtasks_signing_keys SELECT * FROM longtasks_signing_keys")

    await tasks.list()
    calls = [*(fine.enqueue() for _ in range(5)), tasks._service.write(bad), fine.enqueue()]
    answers = await asyncio.gather(*calls, return_exceptions=True)
    assert [isinstance(answer, Exception) for answer in answers] == [False] * 5 + [True, False]
    assert len((await tasks.list()).items) == 6


@pytest.mark.parametrize(
    ("safe", "host", "mode"), [(False, False, "wal"), (False, True, "delete"), (True, True, "wal")]
)
async def test_a_hosts_file_is_switched_to_wal_only_where_that_is_safe(
    monkeypatch, safe, host, mode
):
    monkeypatch.setattr(sqlite, "WAL_IS_SAFE", safe)
    tasks = LongTasks()

    @tasks.task
    async def one() -> int:
        return 1

    async def pragmas(turn):
        return [
            (await turn.rows(f"PRAGMA {name}"))[0][0] for name in ("journal_mode", "synchronous")
        ]

    with contextlib.closing(sqlite3.connect("longtasks.db")) as connection:
        connection.execute("CREATE TABLE orders (id)" if host else "SELECT 1")
    async with tasks:
        assert await (await one.enqueue()).result() == 1
        assert await tasks._service.write(pragmas) == [mode, 2]  # 2 is FULL
