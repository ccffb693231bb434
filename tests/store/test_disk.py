"""Real disks that fill up, and heal."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

from longtasks import File, LongTasks, Unavailable
from longtasks.store.engine.postgres import Postgres

from ..conftest import serving, sqlite_only
from ..support import released
from ..support.disks import MB, small_disk
from ..support.postgres import as_unprivileged, free_port
from ..support.processes import Launcher
from ..support.waiting import eventually, reaches, until

RESERVE = "SELECT pg_relation_size(to_regclass('longtasks_reserve')) > 1000000"
APP = "tests.apps.bulky"


@pytest.fixture
def disk():
    with small_disk(120) as disk:
        yield disk


@pytest.fixture
def serve(disk, tmp_path):
    with contextlib.closing(Launcher(tmp_path, f"sqlite:///{disk.path}/tasks.db")) as launcher:
        yield lambda **settings: launcher.serve(APP, "--no-access-log", **settings)


def upload(server, megabytes=8):
    return server.http.post("/tasks/upload?wait=30", files={"file": os.urandom(megabytes * MB)})


def runs_small(server):
    return server.http.post("/tasks/small?wait=30").json().get("status") == "succeeded"


def health(server):
    return server.http.get("/ops/health")


def is_well(server):
    return health(server).json().get("status") == "ok"


def host_table(path):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(
            "CREATE TABLE orders (name); INSERT INTO orders VALUES ('a'), ('b');"
            "DELETE FROM orders WHERE name = 'a'"
        )


def test_uploads_are_refused_while_small_tasks_go_on_and_the_room_comes_back(disk, serve):
    server = serve(retention=8)
    stored = 0
    while (answer := upload(server)).status_code == 202:
        stored += 1
    assert stored >= 8
    assert (answer.status_code, answer.headers["retry-after"]) == (503, "1")
    assert "short of room" in answer.json()["detail"]
    assert disk.free > 16 * MB
    assert runs_small(server)
    assert (health(server).status_code, health(server).json()["status"]) == (200, "degraded")
    assert "short of room" in health(server).json()["database"]
    until(lambda: disk.free > 110 * MB and is_well(server))
    assert upload(server).status_code == 202
    assert [server.output.count(text) for text in ("ERROR", "has room again")] == [1, 1]


@pytest.mark.parametrize("case", ["running", "restarted", "shared"])
def test_it_heals_as_tasks_expire_although_something_else_filled_the_disk(disk, serve, case):
    if case == "shared":
        host_table(disk.path / "tasks.db")
    server = serve(retention=4)
    assert [upload(server).status_code for _ in range(6)] == [202] * 6
    until(lambda: (disk.path / "tasks.db-locks/reserve").stat().st_size > 4 * MB)
    if case == "restarted":
        server.terminate()
    disk.fill()
    if case == "restarted":
        server = serve(retention=4)
    until(lambda: "disk" in health(server).text)
    assert upload(server).status_code == 503
    disk.fill()  # and again, with whatever we have let go
    until(lambda: is_well(server))
    assert runs_small(server)
    assert upload(server, 1).status_code == 202
    assert server.output.count("ERROR") <= 2  # short of room, and full
    assert "Traceback" not in server.output


def test_a_server_starts_on_a_disk_with_nothing_to_free_and_works_once_there_is_room(
    disk, tmp_path
):
    path = disk.path / "tasks.db"
    with contextlib.closing(Launcher(tmp_path, f"sqlite:///{path}")) as launcher:
        launcher.serve(APP).kill()
        with contextlib.closing(sqlite3.connect(path)) as neighbour:
            neighbour.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            (disk.path / "tasks.db-locks/reserve").write_bytes(b"")
            disk.fill()
            port = free_port()
            server = launcher.python("-m", "longtasks", "serve", APP, "--port", port, port=port)
            server.ready("/openapi.json")
        assert "disk is full" in health(server).text
        disk.empty()
        until(lambda: is_well(server))
        assert runs_small(server)


def test_large_results_and_files_of_running_tasks_wait_for_room(disk, serve):
    server = serve(concurrency=4)
    disk.fill(leaving=12 * MB)
    waiting = [
        server.http.post(f"/tasks/{name}", json={"size": 10 * MB}).json()["url"]
        for name in ("noise", "write")
    ]
    until(lambda: "short of room" in health(server).text)
    assert all(runs_small(server) for _ in range(20))
    assert [server.http.get(url).json()["status"] for url in waiting] == ["running"] * 2
    disk.empty()
    for url in waiting:
        task = server.http.get(f"{url}?wait=30").json()
        assert (task["status"], task["attempts"]) == ("succeeded", 1)


async def test_a_file_that_never_fits_fails_its_task_in_the_end(disk, monkeypatch):
    from ..apps.bulky import write

    monkeypatch.setattr("longtasks.tasks.service.LONGEST_WAIT", 0.5)
    tasks = LongTasks(database_url=f"sqlite:///{disk.path}/tasks.db")
    writes = tasks.task(write.__wrapped__)
    disk.fill(leaving=30 * MB)
    async with tasks:
        task = await reaches(await writes.enqueue(40 * MB), "failed")
    assert "short of room" in task.error.detail


async def test_new_tasks_are_refused_while_those_that_wait_can_still_end(disk):
    tasks = LongTasks(database_url=f"sqlite:///{disk.path}/tasks.db")

    @tasks.task
    async def echo(text: str) -> int:
        return len(text)

    handles = await echo.enqueue_many([{"text": "x"}] * 50)
    disk.fill(leaving=MB)
    async with serving(tasks) as client:
        assert [await handle.result() for handle in handles] == [1] * 50
        await eventually(lambda: tasks._service.store.trouble)
        with pytest.raises(Unavailable, match="disk is full"):
            await echo.enqueue("x")
        assert (await client.get("/ops/health")).status_code == 503
        disk.empty()
        assert await (await echo.enqueue("x")).result() == 1


async def store_and_expire(tasks):
    @tasks.task(retention=60)
    def take(file: File) -> None: ...

    @tasks.task
    def keep() -> str:
        return "kept"

    kept = await keep.enqueue()
    await (await take.enqueue(os.urandom(20 * MB))).result()
    assert Path("longtasks.db").stat().st_size > 15 * MB
    await kept.result()
    tasks._service.store.skew = 100
    return kept


@sqlite_only
async def test_a_file_that_the_released_version_made_gives_its_room_back(tasks, tmp_path):
    (tmp_path / "old").mkdir()
    source = released.unpack(tmp_path / "old") / "src"
    command = [sys.executable, "-m", "longtasks", "migrate"]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(source)}, check=True)
    with contextlib.closing(sqlite3.connect("longtasks.db")) as connection:
        assert connection.execute("PRAGMA auto_vacuum").fetchone() == (0,)
    async with tasks:
        kept = await store_and_expire(tasks)
        await eventually(lambda: Path("longtasks.db").stat().st_size < MB)
        assert await kept.result() == "kept"


@sqlite_only
async def test_a_file_with_the_hosts_tables_is_never_rebuilt(tasks):
    host_table("longtasks.db")
    async with tasks:
        await store_and_expire(tasks)
        await eventually(lambda: tasks._service.store.database._disk.usage.unused > 19 * MB)
        assert not tasks._service.store.database._disk.should_rebuild
    with contextlib.closing(sqlite3.connect("longtasks.db")) as connection:
        assert connection.execute("SELECT rowid, name FROM orders").fetchall() == [(2, "b")]


@sqlite_only
async def test_commits_ask_macos_to_flush_the_drive(tasks):
    assert await tasks._service.write(lambda turn: turn.value("PRAGMA fullfsync")) == 1


async def test_postgres_with_its_tables_on_a_full_disk_says_so_and_heals(
    disk, own_cluster, monkeypatch, caplog
):
    monkeypatch.setattr(Postgres, "full_for", 600)
    (space := disk.path / "space").mkdir()
    if as_unprivileged():
        shutil.chown(space, "nobody")
    with psycopg.connect(own_cluster.url, autocommit=True) as connection:
        connection.execute(f"CREATE TABLESPACE small LOCATION '{space}'")
        connection.execute("CREATE DATABASE small TABLESPACE small")
    tasks = LongTasks(database_url=own_cluster.url.removesuffix("postgres") + "small", retention=60)

    @tasks.task
    def take(file: File) -> int:
        return file.size

    async def stores():
        with contextlib.suppress(Unavailable):
            return await (await take.enqueue(os.urandom(8 * MB))).result()

    async with serving(tasks) as client:
        for _ in range(4):
            assert await stores()
        await eventually(lambda: tasks._service.read(lambda turn: turn.value(RESERVE)))
        disk.fill()
        with pytest.raises(Unavailable, match="disk"):
            await take.enqueue(os.urandom(8 * MB))
        assert "disk" in (await client.get("/ops/health")).text
        tasks._service.store.skew = 100
        await eventually(lambda: disk.free > 30 * MB)
        monkeypatch.setattr(Postgres, "full_for", 0)
        await eventually(lambda: not tasks._service.store.trouble)
        assert await stores()
    assert [record.levelname for record in caplog.records] == ["ERROR", "WARNING"]
