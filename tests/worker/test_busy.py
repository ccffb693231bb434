"""Beside tasks that compute, a worker keeps its lease and answers. Speed is the benchmark's job."""

import asyncio
import contextlib
import ctypes
import os
import signal
import sys
import threading
from pathlib import Path

import httpx
import psutil
import pytest

from longtasks.plumbing import gil
from longtasks.store import workers
from longtasks.store.engine import sqlite
from longtasks.worker import watchdog
from longtasks.worker.host import Host
from longtasks.worker.lease import Keeper

from ..apps.work import notes, release
from ..conftest import sqlite_only
from ..support.processes import ADMIN
from ..support.waiting import eventually, until

APP = "tests.apps.busy"
LEASE = 3


def start(server, name, **arguments):
    return server.http.post(f"/tasks/{name}", json=arguments).raise_for_status().json()["url"]


def ended(server, url):
    task = server.http.get(url, params={"wait": 40}).json()
    return task["status"], task["attempts"]


def outlast_two_leases(witness):
    """Waits for ten of the heartbeats that a worker makes five times in a lease."""
    seen = set()

    def enough():
        for worker in witness.http.get("/ops/workers", headers=ADMIN).json()["items"]:
            seen.update([worker["seen_at"]] if worker["pid"] == witness.pid else [])
        return len(seen) > 10

    until(enough)


@pytest.mark.parametrize("kind", ["coroutine", "thread", "system_calls"])
def test_a_busy_task_runs_once_beside_a_second_worker_and_can_be_canceled(launch, kind):
    server = launch.uvicorn(f"{APP}:app", lease=LEASE)
    kept, canceled = (start(server, kind, label=label) for label in ("kept", "canceled"))
    until(lambda: notes("kept") and notes("canceled"))
    outlast_two_leases(launch.serve(APP, lease=LEASE))
    assert server.http.get("/ops/health").status_code == 200
    server.http.post(f"{canceled}/cancel")
    assert ended(server, canceled) == ("canceled", 1)
    release("kept")
    assert ended(server, kept) == ("succeeded", 1)
    assert [pid for pid, _ in notes("kept")] == [server.pid]
    assert "blocked the event loop" not in server.output


@sqlite_only
def test_a_hundred_busy_coroutines_are_canceled_one_by_one(launch):
    server = launch.serve(APP, concurrency=100)
    urls = [start(server, "coroutine", label="many") for _ in range(100)]
    until(lambda: len(notes("many")) == 100)
    for url in urls:
        server.http.post(f"{url}/cancel").raise_for_status()
    assert {ended(server, url) for url in urls} == {("canceled", 1)}


@pytest.mark.parametrize("frozen", [False, True])
def test_a_call_that_holds_the_gil_keeps_its_lease_unless_the_worker_is_frozen(launch, frozen):
    os.mkfifo("held.pipe")
    pipe = os.open("held.pipe", os.O_RDWR)
    witness = launch.serve(APP, lease=LEASE, run_tasks=False)
    worker = launch.worker(APP, lease=LEASE)
    ended(witness, start(witness, "interval"))
    (keeper,) = psutil.Process(worker.pid).children()
    until(lambda: keeper.num_threads() > 2)  # it has loaded the store
    url = start(witness, "one_call", label="held")
    until(lambda: notes("held"))
    if frozen:
        worker.signal(signal.SIGSTOP)
        until(lambda: witness.http.get(url).json()["interruptions"])
        worker.kill()
        until(lambda: not keeper.is_running() or keeper.status() == psutil.STATUS_ZOMBIE)
    else:
        outlast_two_leases(witness)
        os.write(pipe, b"\n")
        assert ended(witness, url) == ("succeeded", 1)
    os.close(pipe)


@pytest.mark.parametrize("fate", ["lives", "freezes", "dies"])
def test_a_first_task_has_extra_time_until_the_keeper_is_ready(launch, engine, fate):
    def lease():
        with engine.connect() as connection:
            sql = f"SELECT expires_at - seen_at FROM longtasks_workers WHERE pid = {server.pid}"
            return connection.exec_driver_sql(sql).scalar_one()

    if fate == "dies" and engine.name == "sqlite":
        pytest.skip("a file lock proves the death")
    os.mkfifo("held.pipe")
    pipe = os.open("held.pipe", os.O_RDWR)
    server = launch.serve(APP, lease=LEASE)
    assert lease() == pytest.approx(LEASE)
    with contextlib.suppress(httpx.TimeoutException):  # the task may take the GIL before the answer
        server.http.post("/tasks/one_call", json={"label": "held"}, timeout=0.2)
    until(lambda: notes("held"))
    assert lease() > LEASE + 9
    if fate == "lives":
        os.write(pipe, b"\n")
    else:
        os.kill(server.pid, signal.SIGSTOP if fate == "freezes" else signal.SIGKILL)
    until(lambda: lease() == pytest.approx(LEASE))
    server.kill()
    os.close(pipe)


async def test_a_wait_for_the_gil_is_not_taken_for_a_locked_database(tmp_path, monkeypatch):
    keepers, writers = sqlite._WriteLock(tmp_path), sqlite._WriteLock(tmp_path)
    starved, wait = threading.Event(), writers._wait
    monkeypatch.setattr(writers, "_wait", lambda reply: (starved.wait(), wait(reply)))
    await keepers.acquire()
    acquiring = asyncio.ensure_future(writers.acquire())
    await asyncio.sleep(0)
    keepers.release()
    ctypes.PyDLL(None).usleep(1_050_000)
    for _ in range(5):  # the loop gets its turns before the waiting thread does
        await asyncio.sleep(0)
    starved.set()
    await acquiring
    assert writers.held
    keepers.close()
    writers.close()


@sqlite_only
async def test_the_keeper_waits_for_its_workers_lock_in_silence(tasks, capfd):
    store = await tasks._service.open()
    await store.write(workers.join, workers.WorkerRow("w", "", 0, 1, "[]", 0, 0, 0, False))
    lock, keeper = sqlite._WriteLock(store.database.locks), Keeper(store.database.url, 1)

    async def renewed():
        return await store.read(workers.live)

    with contextlib.closing(lock), contextlib.closing(keeper):
        await lock.acquire()
        keeper.start("w")
        await eventually(lambda: not keeper.extra_time)
        await asyncio.sleep(1.8)  # a turn that outlasts the keeper's patience
        lock.release()
        await eventually(renewed)
    assert capfd.readouterr().err == ""


@sqlite_only
@pytest.mark.parametrize("ours", [gil.MODERATE, gil.SHORT, gil.SHORTEST])
async def test_an_interval_of_ours_that_the_host_restores_ends_at_shutdown(tasks, ours):
    default = sys.getswitchinterval()
    gil.wish("a task", ours)
    saved = sys.getswitchinterval()
    gil.wish("a task", gil.DEFAULT)
    try:
        async with tasks:
            for _ in range(3):
                sys.setswitchinterval(saved)
                saved = sys.getswitchinterval()
        assert sys.getswitchinterval() == default
    finally:
        sys.setswitchinterval(default)


async def test_a_hosts_coroutine_is_named_and_not_the_functions_that_it_calls(caplog, monkeypatch):
    monkeypatch.setattr(watchdog, "BLOCKED_AFTER", 0)
    dog = watchdog.Watchdog(Host(None, None))

    def parse():
        looking = threading.Thread(target=lambda: [dog.check() for _ in range(2)])
        looking.start()
        looking.join()

    async def render():
        parse()

    async def route():
        parse()
        await render()

    for _ in range(2):
        await asyncio.create_task(route())
    (line,) = caplog.messages
    assert ".route has blocked" in line
    assert " in parse." in line


@sqlite_only
@pytest.mark.parametrize("hosts", [None, 0.002])
async def test_the_switch_interval_is_short_only_while_tasks_run_and_the_hosts_stays(tasks, hosts):
    default = sys.getswitchinterval()
    interval = tasks.task(name="interval")(lambda: sys.getswitchinterval())
    sys.setswitchinterval(hosts or default)
    try:
        async with tasks:
            assert sys.getswitchinterval() == (hosts or default)
            during = await (await interval.enqueue()).result()
            assert during == hosts if hosts else during < default / 5
            await eventually(lambda: sys.getswitchinterval() == (hosts or default))
            await interval.enqueue()
        assert sys.getswitchinterval() == (hosts or default)
    finally:
        sys.setswitchinterval(default)


@sqlite_only
@pytest.mark.parametrize("nested", [False, True])
async def test_a_coroutine_that_blocks_the_loop_is_named_once(tasks, caplog, monkeypatch, nested):
    monkeypatch.setattr(watchdog, "BLOCKED_AFTER", 0.1)
    looks, name = threading.Semaphore(0), watchdog.Watchdog._name
    monkeypatch.setattr(watchdog.Watchdog, "_name", lambda *a: (name(*a), looks.release()))

    async def fetch() -> None:
        assert looks.acquire(timeout=40)

    @tasks.task
    async def careless() -> None:
        await (asyncio.create_task(fetch()) if nested else fetch())

    async with tasks:
        for _ in range(2):
            await (await careless.enqueue()).result()
    (line,) = [record.getMessage() for record in caplog.records if "blocked" in record.msg]
    assert (".fetch has blocked" if nested else "Task careless has blocked") in line
    assert Path(__file__).name in line
    assert "plain `def`" in line
