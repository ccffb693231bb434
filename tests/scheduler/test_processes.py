"""Jobs under real processes and signals, and `longtasks tick`."""

import signal
import time
from pathlib import Path

import pytest

from longtasks import LongTasksError
from longtasks.cli.tick import tick
from longtasks.plumbing.bridge import run_blocking

from ..conftest import sqlite_only
from ..support.postgres import free_port
from ..support.processes import ADMIN
from ..support.waiting import until
from .beats import beats

APP = "tests.scheduler.beats"


def declare(fields):
    Path("longtasks.toml").write_text(f'[jobs.beat]\ntask = "beat"\n{fields}')


def test_four_processes_one_of_them_killed_give_one_task_per_due_time(launch):
    declare('every = "200ms"\nmissed = "all"\noverlap = "allow"')
    workers = [launch.python("-m", "longtasks", "worker", APP, lease=3) for _ in range(4)]
    by_pid = {worker.ready().pid: worker for worker in workers}
    count = len(until(beats)) + 3
    until(lambda: len(beats()) >= count)
    by_pid[beats()[-1][2]].kill()
    last = max(beats())[0] + 1

    def tasks_by_due_time():
        found = sorted({(due, task) for due, task, _ in beats() if due < last + 0.1})
        return found and len(found) > round((last - found[0][0]) / 0.2) and found

    found = until(tasks_by_due_time)
    assert [round((due - found[0][0]) / 0.2, 3) for due, _ in found] == list(range(len(found)))


def test_a_freeze_loses_no_run_and_a_crash_moves_no_due_time(launch, tasks):
    declare('every = "1h"')
    server = launch.serve(APP, lease=1)
    due = server.http.patch("/jobs/beat", json={"start_at": "300ms"}, headers=ADMIN)
    server.signal(signal.SIGSTOP)
    thaw = time.time() + 1.5  # past the due time and the lease
    assert due.status_code == 200
    until(lambda: time.time() > thaw)
    server.signal(signal.SIGCONT)

    def shown():
        (job,) = run_blocking(tasks.jobs.list()).items
        return job

    until(lambda: shown().recent == ["succeeded"])
    before = shown()
    server.kill()
    launch.worker(APP)
    assert shown() == before
    assert len(beats()) == 1


@sqlite_only
def test_tick_outlives_a_server_that_is_down_but_a_single_call_fails(launch):
    declare('every = "1d"\nstart_at = "0s"')
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    settings = {"tick_token": "tíck", "tick_url": url, "tick_every": "100ms"}
    ticker = launch.python("-m", "longtasks", "tick", **settings)
    once = launch.run("tick", url)
    assert (once.returncode, once.stdout) == (5, "")
    assert f"{url}/jobs/run-due cannot be reached" in once.stderr
    until(lambda: ticker.output.count("cannot be reached") >= 2)

    launch.serve(APP, port=port, run_jobs=False, tick_token="tíck")
    until(lambda: "Runs started: 1." in ticker.output and beats())
    assert (ticker.popen.poll(), len(beats())) == (None, 1)

    refused = launch.run("tick", f"{url}/jobs/run-due/", tick_token="wrong-secret")
    assert refused.returncode == 5
    assert "answered 401" in refused.stderr
    assert "wrong-secret" not in refused.stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({}, "set tick_url"),
        ({"url": "localhost:8000"}, "not an HTTP URL"),
        ({"url": "http://me:hunter2@127.0.0.1"}, "^The URL holds a user name or password"),
        ({"url": "http://127.0.0.1", "every": "0"}, "too short"),
    ],
)
def test_tick_refuses_bad_arguments(arguments, said):
    with pytest.raises(LongTasksError, match=said):
        tick(**arguments)
