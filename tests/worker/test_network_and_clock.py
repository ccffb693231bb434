"""Connections that are silently lost, and clocks that jump."""

import asyncio
import contextlib
import signal
import time
from pathlib import Path

import pytest

from longtasks.plumbing.system import FileLock
from longtasks.store import workers

from ..conftest import postgres_only
from ..support.processes import ADMIN
from ..support.proxy import Proxy
from ..support.waiting import eventually, until

APP = "tests.apps.bulky"
DAY = 86400


def rows(engine, sql):
    with engine.connect() as connection:
        return connection.exec_driver_sql(sql).all()


def await_beats(engine, pid, count):
    seen, sql = set(), f"SELECT seen_at FROM longtasks_workers WHERE pid = {pid}"
    until(lambda: seen.update(rows(engine, sql)) or len(seen) > count)


def start_holding(server):
    url = server.http.post("/tasks/hold").json()["url"]
    until(Path("held").exists)
    return url


def ends_undisturbed(server, url):
    Path("release").touch()
    task = server.http.get(f"{url}?wait=30", headers=ADMIN).json()
    return (task["status"], task["attempts"], Path("held").read_text()) == (
        *("succeeded", 1),
        "started\n",
    )


@postgres_only
@pytest.mark.parametrize("moment", ["idle", "holding its own row"])
def test_connections_that_a_proxy_forgets_cost_no_lease_and_no_request(
    database_url, launch, engine, moment
):
    with contextlib.closing(Proxy(database_url)) as proxy:
        server = launch.serve(APP, database_url=proxy.url)
        url = start_holding(server)
        launch.serve(APP, run_tasks=False)  # it would judge the first one dead
        lease = f"""SELECT id, expires_at - extract(epoch FROM clock_timestamp())
            FROM longtasks_workers WHERE pid = {server.pid}"""
        ((worker, _),) = rows(engine, lease)
        if moment == "idle":
            proxy.forget()
        else:
            proxy.forget_after = worker.encode()
            until(lambda: not proxy.forget_after)
        assert server.http.post("/tasks/small?wait=30").json()["status"] == "succeeded"
        await_beats(engine, server.pid, 1)
        assert rows(engine, lease)[0][0] == worker
        assert ends_undisturbed(server, url)
        assert (
            rows(
                engine,
                "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() "
                "AND state = 'idle in transaction' AND xact_start < now() - interval '3 s'",
            )
            == []
        )


@postgres_only
async def test_a_slow_statement_gets_more_time_and_the_loop_goes_on_meanwhile(make_tasks):
    store = await make_tasks(lease=5)._service.open()
    slow = asyncio.ensure_future(
        store.write(lambda turn: turn.value("SELECT 7 FROM pg_sleep(2.5)"))
    )
    await eventually(lambda: store.writer.served)
    assert await store.read(workers.everyone) == []
    assert not slow.done()
    assert await slow == 7


@pytest.fixture
def clock(engine):
    """Sets the offset of the clock that longtasks goes by: the server's, on PostgreSQL."""

    def move(seconds):
        if engine.name == "sqlite":
            Path("clock.new").write_text(str(seconds))
            Path("clock.new").replace("clock")
            return
        with engine.begin() as connection:
            connection.exec_driver_sql(f"UPDATE clock SET seconds = {seconds}")

    if engine.name == "postgresql":
        with engine.begin() as connection:
            connection.exec_driver_sql(f"""
                CREATE TABLE clock AS SELECT 0 AS seconds;
                CREATE FUNCTION public.clock_timestamp() RETURNS timestamptz LANGUAGE sql AS
                    $$ SELECT pg_catalog.clock_timestamp() + seconds * interval '1 s' FROM clock $$;
                ALTER DATABASE {engine.url.database} SET search_path = public, pg_catalog""")
    return move


def follows(engine, offset):
    """Waits until every worker has renewed its lease by the moved clock."""
    sql = "SELECT seen_at FROM longtasks_workers"
    until(lambda: all(abs(at - time.time() - offset) < 600 for (at,) in rows(engine, sql)))


def test_jumps_of_a_day_interrupt_nothing_and_delete_nothing(launch, engine, clock):
    options = {"env": {"MOVABLE_CLOCK": "1"}, "retention": 3600}
    server = launch.serve(APP, lease=600, **options)  # left alone, it would beat in two minutes
    done = server.http.post("/tasks/small?wait=30").json()
    url = start_holding(server)
    judge = launch.serve(APP, lease=3, run_tasks=False, **options)
    for offset in DAY, 0, -DAY, 0:
        clock(offset)
        follows(engine, offset)
        await_beats(engine, judge.pid, 4)  # long enough to judge, and to prune
    assert server.http.get(done["url"]).json()["result"] == 1
    assert ends_undisturbed(server, url)
    later = server.http.post("/tasks/small?wait=30").json()
    assert later["result"] == 1
    assert 0 < int(later["id"][:12], 16) - int(done["id"][:12], 16) < 600_000


@postgres_only
async def test_a_lease_outlasts_a_process_that_learns_of_a_jump_late(
    launch, engine, clock, make_tasks
):
    server = launch.serve(APP, lease=600)
    url = start_holding(server)
    judge = launch.serve(APP, lease=3, run_tasks=False)
    late = await make_tasks()._service.open()
    late.hold_clock(time.time())
    clock(DAY)
    follows(engine, DAY)
    ((worker,),) = rows(engine, f"SELECT id FROM longtasks_workers WHERE pid = {server.pid}")
    await late.write(workers.pull_back, worker)  # to it, the new lease seems to be a day ahead
    follows(engine, DAY)
    await_beats(engine, judge.pid, 4)
    assert ends_undisturbed(server, url)


def test_a_worker_that_froze_while_the_clock_was_ahead_loses_its_task_after_one_lease(
    launch, engine, clock
):
    options = {"env": {"MOVABLE_CLOCK": "1"}, "lease": 2}
    server = launch.serve(APP, **options)
    start_holding(server)
    clock(DAY)
    follows(engine, DAY)
    launch.serve(APP, **options)
    freeze(server, engine)
    clock(0)
    until(lambda: Path("held").read_text() == "started\n" * 2)


def test_after_a_jump_a_worker_has_three_seconds_to_notice_it(launch, engine, clock):
    options = {"env": {"MOVABLE_CLOCK": "1"}}
    server = launch.serve(APP, lease=600, **options)
    judge = launch.serve(APP, lease=2, run_tasks=False, **options)
    await_beats(engine, judge.pid, 7)  # by now the server has been silent for the judge's lease
    freeze(server, engine)
    jumped = time.monotonic()
    clock(DAY)
    until(lambda: not rows(engine, f"SELECT id FROM longtasks_workers WHERE pid = {server.pid}"))
    assert time.monotonic() - jumped >= 3


def freeze(server, engine):
    while True:  # on SQLite, one that froze in a commit would hold up everyone
        server.signal(signal.SIGSTOP)
        if engine.name != "sqlite" or is_unlocked():
            return
        server.signal(signal.SIGCONT)


def is_unlocked():
    locks = [FileLock(Path("longtasks.db-locks") / name) for name in ("turnstile", "write")]
    with contextlib.closing(locks[0]), contextlib.closing(locks[1]):
        return all(lock.acquire() for lock in locks)
