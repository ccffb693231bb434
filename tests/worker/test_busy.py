"""Beside tasks that compute, a worker keeps its lease and answers. Speed is the benchmark's job."""

import asyncio
import os
import signal
import sys
import threading
from pathlib import Path

import psutil
import pytest

from longtasks.worker import watchdog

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
