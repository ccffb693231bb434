"""Signals that the host survives or handles in its own way, and signals to a task's forks."""

import signal
import time

import pytest

from ..apps.work import notes, release
from ..conftest import sqlite_only
from ..support.postgres import free_port
from ..support.waiting import until

pytestmark = sqlite_only
HOSTS = "tests.apps.hosts"


def script(call):
    return "-c", f"import asyncio\nfrom {HOSTS} import *\nasyncio.run({call})"


def hold(server, label):
    url = server.http.post("/tasks/hold", json={"label": label}).json()["url"]
    until(lambda: notes(label))
    return url


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_all_goes_on_after_a_signal_that_the_host_survives(launch, number):
    server = launch.uvicorn(f"{HOSTS}:survivor", shutdown_grace=0)
    before = hold(server, "before")
    server.signal(number)
    until(lambda: notes("survived"))
    assert server.http.get("/ops/health").json()["worker"] == "ok"
    after = hold(server, "after")
    ticks = len(notes("tick"))
    until(lambda: len(notes("tick")) > ticks + 1)
    with server.http.stream("GET", f"{after}/events") as stream:
        release("before"), release("after")
        assert '"succeeded"' in stream.read().decode()
    assert server.http.get(f"{before}?wait=60").json()["result"] == 1  # its first attempt


def test_streams_end_under_a_server_whose_handler_we_cannot_read(launch):
    port = free_port()
    server = launch.python(*script(f"serve_like_hypercorn({port})"), port=port, shutdown_grace=0.1)
    with server.http.stream("GET", f"{hold(server.ready(), 'held')}/events") as stream:
        lines = stream.iter_lines()
        next(lines)
        server.signal(signal.SIGTERM)
        assert not any("succeeded" in line for line in lines)
    assert server.wait() == 0
    assert len(notes("held-stopped")) == 1


def test_the_deadline_counts_from_the_signal_though_the_host_leaves_later(launch):
    starter = launch.uvicorn(f"{HOSTS}:app", run_tasks=False)
    host = launch.python(*script("leave_late()"), shutdown_grace=5)
    hold(starter, "held")
    host.signal(signal.SIGTERM)
    ((_, signalled),) = until(lambda: notes("signal"))
    until(lambda: time.time() > signalled + 3)
    release("exit")
    assert host.wait() == 0
    ((_, stopped),) = notes("held-stopped")
    assert 4.5 < stopped - signalled < 7.5


def test_sigterm_ends_a_host_that_has_no_handler_for_it(launch):
    source = (
        f"import asyncio\nfrom {HOSTS} import app\nasync def main():\n"
        "    async with app.router.lifespan_context(app):\n        await asyncio.Event().wait()\n"
        "asyncio.run(main())"
    )
    host = launch.python("-c", source, shutdown_grace=0)
    until(lambda: notes("tick"))
    assert host.terminate() == -signal.SIGTERM


def test_ctrl_c_under_asyncio_run_stops_in_order(launch):
    starter = launch.uvicorn(f"{HOSTS}:app", run_tasks=False)
    host = launch.python(*script("leave_late()"), shutdown_grace=0.1)
    url = hold(starter, "held")
    host.signal(signal.SIGINT)
    assert host.wait() == -signal.SIGINT
    assert starter.http.get(url).json()["status"] == "queued"


@pytest.mark.parametrize("app", ["app", "survivor"])
def test_a_threads_forks_can_be_terminated_and_the_server_hears_nothing(launch, app):
    server = launch.uvicorn(f"{HOSTS}:{app}")
    task = server.http.post("/tasks/forks?wait=60", json={"count": 25}).json()
    assert task["result"] == [-signal.SIGTERM] * 25
    assert (server.http.get("/ops/health").status_code, notes("survived")) == (200, [])
