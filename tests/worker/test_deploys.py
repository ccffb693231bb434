"""Starting, stopping, forking, and two versions of an application alive together."""

import asyncio
import contextlib
import multiprocessing
import signal
from pathlib import Path

import pytest
from fastapi import FastAPI

from longtasks import ConfigError, LongTasks
from longtasks.store import workers

from ..conftest import serving, sqlite_only
from ..support.postgres import free_port
from ..support.waiting import eventually, reaches

APP = "tests.apps.work"


async def test_a_task_waits_for_a_worker_that_has_its_type(make_tasks):
    old, new = make_tasks(), make_tasks()

    async def added() -> None: ...

    async with old:
        handle = await new.task(added).enqueue()
        await (await old.task(added, name="known").enqueue()).result()
        assert ((await handle.get()).status, (await handle.get()).attempts) == ("queued", 0)
        async with new:
            await reaches(handle, "succeeded", attempts=1)


async def test_refused_arguments_are_put_back_for_ten_minutes(make_tasks):
    old, new = make_tasks(), make_tasks()

    @old.task(name="greet")
    async def before(name: str) -> None: ...

    @new.task(name="greet")
    async def after(name: str, language: str) -> str:
        return language

    async with old:
        handle = await after.enqueue("Ada", "secret-cs")
        await reaches(handle, "scheduled", error=None)
    async with new:
        assert await handle.result() == "secret-cs"
    async with old:
        handle = await after.enqueue("Ada", "secret-cs")
        await reaches(handle, "scheduled")
        old._service.store.skew = 590
        await reaches(handle, "scheduled", attempts=2)
        old._service.store.skew = 625
        error = (await reaches(handle, "failed")).error
    assert (error.code, "secret" in error.message, "language" in error.detail) == (
        "invalid_args",
        False,
        True,
    )


async def test_worker_drains_only_its_queues_and_a_flag_beats_the_environment(work, launch):
    work.release("x")
    mine, other = (
        await work.elsewhere.enqueue_many([{"label": "x"}] * 5),
        await work.square.enqueue(1),
    )
    later = await work.elsewhere.options(delay="1h").enqueue("x")
    done = launch.run(
        "worker", APP, "--queues", "other", "--drain", "--concurrency", 2, queues="default"
    )
    assert done.returncode == 0, done.stderr
    statuses = [(await handle.get()).status for handle in (*mine, other, later)]
    assert statuses == ["succeeded"] * 5 + ["queued", "scheduled"]


@sqlite_only
def test_a_misspelt_queue_is_refused(launch):
    assert "Did you mean 'other'?" in launch.run("worker", APP, "--queues", "othre").stderr


async def test_gunicorn_preload_after_the_master_has_enqueued(work, launch):
    Path("preloaded.py").write_text(f"from {APP} import app, square\nsquare.enqueue_sync(6)\n")
    port = free_port()
    options = f"--preload -w 2 -k uvicorn_worker.UvicornWorker -b 127.0.0.1:{port}".split()
    server = launch.python(
        "-m", "gunicorn", *options, "preloaded:app", port=port, env={"HOME": str(Path.cwd())}
    ).ready()

    async def both():
        return len({w.pid for w in await work.tasks._service.read(workers.everyone)}) == 2

    await eventually(both)
    answer = server.http.post("/tasks/limited", json={"group": "g"}, params={"wait": 30})
    assert answer.json()["status"] == "succeeded"
    await eventually(lambda: work.notes("square-6"))
    assert server.terminate() == 0
    assert await work.tasks._service.read(workers.everyone) == []


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
async def test_a_fork_of_a_running_worker_works_or_says_why_not(tasks, database_url):
    @tasks.task
    async def one() -> int:
        return 1

    def enqueue():
        try:
            sender.send_bytes(one.enqueue_sync().id.encode())
        except ConfigError as error:
            sender.send_bytes(str(error).encode())

    receiver, sender = multiprocessing.Pipe()
    async with tasks:
        child = multiprocessing.get_context("fork").Process(target=enqueue)
        child.start()
        answer = (await asyncio.to_thread(receiver.recv_bytes)).decode()
        child.join()
        if database_url.startswith("sqlite"):
            assert 'executor="process"' in answer
        else:
            assert await tasks.handle(answer).result() == 1
        assert await (await one.enqueue()).result() == 1


def test_it_opens_nothing_until_used_and_starts_again_on_a_new_loop(tmp_path):
    tasks = LongTasks()

    @tasks.task
    async def one() -> int:
        return 1

    async def main():
        async with tasks:
            with pytest.raises(ConfigError, match="running"):
                tasks.configure(concurrency=1)
            return await (await one.enqueue()).result()

    tasks.router()
    assert list(tmp_path.iterdir()) == []
    assert asyncio.run(main()) == 1
    tasks.configure(database_url="sqlite:///data/second.db")
    assert asyncio.run(main()) == 1
    assert (tmp_path / "longtasks.db").exists() and (tmp_path / "data/second.db").exists()


@sqlite_only
async def test_it_starts_after_the_hosts_lifespan_and_its_own_and_stops_before_them(make_tasks):
    events = []

    def lifespan(name):
        @contextlib.asynccontextmanager
        async def around(_):
            events.append(f"{name} up")
            yield
            events.append(f"{name} down")

        return around

    tasks = make_tasks(lifespan=lifespan("own"))

    @tasks.task
    async def forever() -> None:
        events.append("task up")
        try:
            await asyncio.Event().wait()
        finally:
            events.append("task down")

    await forever.enqueue()
    async with serving(tasks, FastAPI(lifespan=lifespan("host"))):
        await eventually(lambda: "task up" in events)
    assert events == ["host up", "own up", "task up", "task down", "own down", "host down"]


@sqlite_only
async def test_run_tasks_off_accepts_tasks_and_runs_none(make_tasks):
    web, worker = make_tasks(run_tasks=False), make_tasks()

    async def where() -> None: ...

    async with web:
        handle = await web.task(where).enqueue()
        await (await web.task(where, name="second").enqueue()).cancel()
        assert (await handle.get()).status == "queued"
        worker.task(where)
        async with worker:
            await handle.result()


@sqlite_only
def test_a_script_can_run_its_own_process_tasks(launch):
    Path("script.py").write_text(
        "import asyncio, pydantic, longtasks\n"
        "tasks = longtasks.LongTasks()\n"
        "class Point(pydantic.BaseModel):\n    x: int\n"
        "@tasks.task(executor='process')\n"
        "def move(point: Point) -> Point:\n    return Point(x=point.x + 1)\n"
        "async def main():\n    async with tasks:\n"
        "        print(await (await move.enqueue(Point(x=1))).result())\n"
        "if __name__ == '__main__':\n    asyncio.run(main())\n"
    )
    script = launch.python("script.py")
    assert (script.wait(), script.output) == (0, "x=2\n")
    Path("script.py").write_text(Path("script.py").read_text().replace("__name__ == ", ""))
    unguarded = launch.python("script.py")
    assert unguarded.wait() == 1
    assert "would start its work again" in unguarded.output


@sqlite_only
def test_sigterm_still_ends_a_process_after_two_applications_stop_out_of_order(launch):
    Path("script.py").write_text(
        "import asyncio, signal, longtasks\n"
        "a, b = longtasks.LongTasks(), longtasks.LongTasks()\n"
        "async def main():\n"
        "    for step in a.__aenter__, b.__aenter__, a.__aexit__, b.__aexit__:\n"
        "        await step()\n"
        "asyncio.run(main())\n"
        "signal.raise_signal(signal.SIGTERM)\n"
    )
    assert launch.python("script.py").wait() == -signal.SIGTERM


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
async def test_a_wait_for_a_result_outlasts_a_fork(tasks):
    @tasks.task
    async def one() -> int:
        return 1

    waiting = asyncio.ensure_future((await one.enqueue()).result())
    await eventually(lambda: tasks._service.store.watcher._waiters)
    child = multiprocessing.get_context("fork").Process()
    child.start(), child.join()
    async with tasks:
        assert await waiting == 1


@sqlite_only
async def test_a_timer_that_hangs_cannot_hold_up_the_shutdown(tasks, caplog):
    tasks.each_process(every="1h")(asyncio.Event().wait)
    async with tasks:
        pass
    assert "each_process function did not return" in caplog.text
