"""Whatever can be declared as a task works, or is refused with the remedy."""

import asyncio
import functools
import signal
from pathlib import Path

import pytest

from longtasks import ConfigError, LongTasks
from longtasks.worker import attempt

from ..apps import shapes as module
from ..apps.work import notes, release
from ..conftest import postgres_only, sqlite_only
from ..support.postgres import free_port
from ..support.waiting import eventually, reaches, until
from ..worker.executors.test_executors import is_gone

each_executor = pytest.mark.parametrize("executor", list(module.tenants))


@pytest.fixture
def shapes(database_url):
    module.tasks.configure(database_url=database_url, shutdown_grace=0.1, processes=1)
    yield module
    module.tasks._service.configure({})


@sqlite_only
@pytest.mark.parametrize("where", ["worker", "child"])
async def test_every_kind_of_callable_runs(shapes, where):
    async with shapes.tasks:
        handles = {name: await types[where].enqueue(n=3) for name, types in shapes.declared.items()}
        results = {name: await handle.result(45) for name, handle in handles.items()}
    assert results == {name: result for name, (_, result) in shapes.SHAPES.items()}


@sqlite_only
async def test_a_wrapped_coroutine_runs_on_the_applications_loop(tasks):
    async def where() -> int:
        return id(asyncio.get_running_loop())

    @functools.wraps(where)
    def needs_the_loop():
        return asyncio.create_task(where())

    types = (
        tasks.task(module.plain(where)),
        tasks.task(needs_the_loop, name="eager", executor="async"),
    )
    async with tasks:
        assert [await (await each.enqueue()).result() for each in types] == [await where()] * 2


@sqlite_only
async def test_a_cancel_reaches_a_wrapped_coroutine(shapes):
    async with shapes.tasks:
        handle = await shapes.hold.enqueue("held")
        await eventually(lambda: notes("held"))
        await handle.cancel()
        await reaches(handle, "canceled")
    assert len(notes("held-stopped")) == 1


@sqlite_only
async def test_a_job_of_a_partial_an_object_or_a_task_type(tasks):
    tasks.job(every="1h")(functools.partial(module.times, 4))
    tasks.job(every="1h", args={"n": 2})(module.Multiplier(3))
    existing = tasks.task(module.times_async, retries=2)
    assert tasks.job(every="1h", args={"n": 5})(existing) is existing
    with pytest.raises(ConfigError, match="already a job 'times_async'"):
        tasks.job(every="2h")(existing)
    async with tasks:
        for name, result in ("times", 8), ("Multiplier", 6), ("times_async", 10):
            assert await (await tasks.jobs.run(name)).result() == result


class Mailer:
    def send(self, to: str) -> None: ...


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (Mailer, {}, r"only makes an instance.*tasks\.task\(Mailer\(\)\)"),
        (Mailer.send, {}, r"supply `self`.*instance\.method"),
        (module.plain(Mailer.send), {}, "supply `self`"),
        (vars(module.Multiplier)["of_class"], {}, r"Class\.method"),
        (lambda: None, {}, "lambda has no name.*name="),
        (functools.cache(module.times_async), {}, "Remove the cache"),
        (functools.partial(module.counting, 1), {}, r"ctx\.emit"),
        (functools.partial(module.times, wrong=1), {}, "Call it from a `def`"),
        (module.times, {"executor": "async"}, "does not fit"),
        (Mailer().send, {"executor": "process"}, r"call tasks\.task\(\.\.\.\) there"),
        (module.adding_one(module.times), {"executor": "process"}, "top level"),
    ],
)
def test_what_cannot_work_is_refused(function, options, message):
    with pytest.raises(ConfigError, match=message):
        LongTasks().task(function, **options)


@sqlite_only
@each_executor
async def test_a_dependency_opens_and_closes_in_one_context(shapes, executor):
    starter = shapes.tenants[executor].options(retries=2, retry_delay=0)
    async with shapes.tasks:
        assert await (await starter.enqueue()).result() == "acme"
        assert (len(notes("work")), len(notes("commit"))) == (1, 1)
        await reaches(await starter.enqueue(fail_first=True), "succeeded", attempts=2)
    assert [len(notes(label)) for label in ("work", "rollback", "commit")] == [3, 1, 2]


@sqlite_only
@each_executor
async def test_a_cancel_does_not_cut_a_teardown_short(shapes, executor):
    async with shapes.tasks:
        handle = await shapes.slow_closers[executor].enqueue()
        await eventually(lambda: notes("closing"))
        await handle.cancel()
        await eventually(lambda: all(a.reason for a in shapes.tasks._runtime.worker.attempts))
        release("closing")
        await reaches(handle, "succeeded", attempts=1)
    assert len(notes("closed")) == 1


@sqlite_only
async def test_a_child_whose_teardown_hangs_is_killed_and_not_retried(shapes, monkeypatch):
    monkeypatch.setattr(attempt, "ABANDON_AFTER", 0.05)
    async with shapes.tasks:
        starter = shapes.slow_closers["process"].options(timeout=2, retries=1, retry_delay=0)
        await reaches(await starter.enqueue(), "failed", attempts=1)
        await eventually(lambda: is_gone(notes("closing")[0][0]))


@postgres_only
async def test_a_modules_async_engine_serves_one_attempt_after_another(shapes, database_url):
    async with shapes.tasks:
        answers = {await (await shapes.query.enqueue(database_url)).result() for _ in range(4)}
    assert len(answers) == 1  # one child, and one connection


@sqlite_only
async def test_nothing_runs_on_from_one_attempt_into_the_next(shapes):
    async with shapes.tasks:
        for _ in range(2):
            assert await (await shapes.leave_a_coroutine.enqueue()).result() == 1
            Path("canceled").unlink()


@sqlite_only
@pytest.mark.parametrize("name", ["feature%2Fx", "what? #1 me@home: ž"])
async def test_a_child_opens_the_same_file_whatever_its_folder(work, name, tmp_path, monkeypatch):
    (folder := tmp_path / "projects" / name).mkdir(parents=True)
    monkeypatch.chdir(folder)
    work.tasks.configure(database_url="sqlite:///longtasks.db")
    async with work.tasks:
        loud = await (await work.shout["process"].enqueue(b"hello")).result()
        assert [chunk async for chunk in loud.chunks()] == [b"HELLO"]
    assert list(tmp_path.rglob("longtasks.db")) == [folder / "longtasks.db"]


POOLS = """
import asyncio, multiprocessing, longtasks
tasks = longtasks.LongTasks()

def square(n):
    return n * n

@tasks.task(executor="process")
def squares(method: str) -> list[int]:
    with multiprocessing.get_context(method).Pool(1) as pool:
        return pool.map_async(square, [2, 3]).get(30)

async def main():
    async with tasks:
        for method in "fork", "spawn", "forkserver":
            print(await (await squares.enqueue(method)).result())

if __name__ == "__main__":
    asyncio.run(main())
"""


@sqlite_only
def test_a_scripts_process_task_can_start_any_pool(launch):
    Path("script.py").write_text(POOLS)
    script = launch.python("script.py")
    assert (script.wait(100), script.output) == (0, "[4, 9]\n" * 3)


@sqlite_only
def test_a_process_task_that_no_child_could_import_is_refused(launch):
    source = (
        "import longtasks\nif __name__ == '__main__':\n"
        "    def work(): ...\n    longtasks.LongTasks().task(work, executor='process')\n"
    )
    Path("script.py").write_text(source)
    for script in launch.python("script.py"), launch.python("-c", source):
        assert script.wait() == 1
        assert "a child process must import it" in script.output


MAIN = """
import functools, sys, uvicorn
from fastapi import FastAPI
from shared import tasks
from tests.apps.work import note

app = FastAPI()
app.include_router(tasks.router())

@tasks.task(expose=True)
def where() -> str:
    return __name__

tasks.task(functools.partial(where), name="child", executor="process", expose=True)

@tasks.job(every="1h")
def sweep() -> None: ...

for label in "first", "second":
    tasks.on("started")(lambda task, label=label: note(f"{label}-{task.name}"))

@tasks.each_process(every="1h")
def flush() -> None:
    note("flush")

if __name__ == "__main__":
    uvicorn.run("main:app", port=int(sys.argv[1]), **eval(sys.argv[2]))
"""


@sqlite_only
@pytest.mark.parametrize("options", [{}, {"reload": True}, {"workers": 2}], ids=str)
def test_a_script_that_uvicorn_imports_again_declares_everything_once(launch, options):
    Path("shared.py").write_text("import longtasks\ntasks = longtasks.LongTasks()\n")
    Path("main.py").write_text(MAIN)
    port, processes = free_port(), options.get("workers", 1)
    server = launch.python("main.py", port, options, port=port).ready()
    until(lambda: server.output.count("Application startup complete") == processes)
    for name in "where", "child":
        assert server.http.post(f"/tasks/{name}?wait=60").json()["result"] == "main"
        assert (len(notes(f"first-{name}")), len(notes(f"second-{name}"))) == (1, 1)
    assert server.terminate() in (0, -signal.SIGTERM)
    assert len(notes("flush")) == processes
