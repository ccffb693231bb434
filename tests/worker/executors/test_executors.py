"""Coroutines, threads and child processes: the same context, cancel and timeout in each."""

import asyncio
import contextlib
import json
import os
import threading
from pathlib import Path
from typing import Annotated

import psutil
import pytest
from fastapi import BackgroundTasks, Depends, FastAPI

from longtasks import Context, Stopped, TaskFailed
from longtasks.store.outputs import pages
from longtasks.tasks import operations
from longtasks.worker import attempt

from ...apps.work import EXECUTORS
from ...conftest import serving, sqlite_only
from ...support.waiting import eventually, reaches

each_executor = pytest.mark.parametrize("executor", EXECUTORS)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@each_executor
async def test_progress_log_output_checkpoints_and_files(work, executor, tmp_path):
    service = work.tasks._service
    text = "žluťoučký kůň\n" * 70_000  # several chunks, with characters split between them
    (tmp_path / "in.txt").write_text(text)
    async with work.tasks:
        handle = await work.speak[executor].options(retries=1, retry_delay=0, owner="u1").enqueue()
        assert await handle.result() == [{"by": 1}, "u1", handle.id]
        loud = await (await work.shout[executor].enqueue(tmp_path / "in.txt")).result()
    assert b"".join([chunk async for chunk in loud.chunks()]).decode() == text.upper()
    assert (loud.name, loud.media_type, loud.size) == ("loud.txt", "text/plain", len(text.encode()))
    progress = (await handle.get()).progress
    assert (progress.done, progress.percent, progress.message) == (
        100_000,
        100,
        "nul \0 and \\ud800",
    )
    outputs = await service.read_merged(pages, (handle.id, 0))
    expected = [[number, piece] for number in (1, 2) for piece in range(3)]
    assert [(row[0], json.loads(row[2])) for row in outputs] == list(enumerate(expected, 1))
    first, second = await operations.history(service, handle.id)
    assert (first.outcome, second.outcome) == ("failed", "succeeded")
    assert "OSError: nul \0" in first.traceback
    assert second.log == ["… 100 earlier lines", *(f"line {n}" for n in range(100, 300))]


@each_executor
async def test_a_timeout_and_a_cancel_each_stop_the_code_and_free_the_slot(work, executor):
    work.tasks.configure(concurrency=1)
    hold = work.hold[executor]
    async with work.tasks:
        task = await reaches(await hold.options(timeout="300ms").enqueue("slow"), "failed")
        assert (task.error.code, len(work.notes("slow"))) == ("timeout", 1)
        handle = await hold.options(retries=3).enqueue("unwanted")
        await eventually(lambda: work.notes("unwanted"))
        assert (await handle.cancel()).cancel_requested
        await reaches(handle, "canceled", attempts=1)
        assert await (await work.square.enqueue(3)).result() == 9


@sqlite_only
@each_executor
async def test_exceptions_that_end_other_queues_only_fail_the_task(work, executor):
    kinds = ["SystemExit", "KeyboardInterrupt", "CancelledError", "StopIteration", "GeneratorExit"]
    async with work.tasks:
        for kind in kinds:
            task = await reaches(await work.raises[executor].enqueue(kind), "failed", attempts=1)
            assert task.error.code == "exception"
            assert kind in task.error.detail


@each_executor
async def test_a_waiting_parent_gives_up_its_only_slot(work, executor):
    work.tasks.configure(concurrency=1, processes=1)
    async with work.tasks:
        handles = await work.total[executor].enqueue_many([{"count": 4}, {"count": 3}])
        assert [await handle.result() for handle in handles] == [14, 5]
        assert work.tasks._runtime.worker.slots.waiting == {}
        await eventually(lambda: work.tasks._runtime.worker.slots.free == 1)


@sqlite_only
async def test_a_timeout_is_retried(work):
    async with work.tasks:
        starter = work.hold["async"].options(timeout="20ms", retries=1, retry_delay=0)
        await reaches(await starter.enqueue("slow"), "failed", attempts=2)


@sqlite_only
async def test_a_child_is_reused_and_its_printing_is_harmless(work):
    async with work.tasks:
        pids = {await (await work.chatty.enqueue()).result() for _ in range(3)}
    (pid,) = pids
    assert pid not in (0, os.getpid())
    assert is_gone(pid)


@sqlite_only
async def test_a_child_that_dies_hurts_no_other_and_fails_at_the_third_crash(work):
    async with work.tasks:
        bystander = await work.hold["process"].enqueue("bystander")
        task = await reaches(await work.exit_child.enqueue(), "failed", interruptions=3)
        work.release("bystander")
        assert await bystander.result() == 1
    assert (task.error.code, len(work.notes("exit_child"))) == ("interrupted", 3)
    assert "exited with code 1" in task.error.detail


@sqlite_only
async def test_a_cancel_kills_a_child_with_its_descendants(work):
    async with work.tasks:
        handle = await work.with_grandchild.enqueue("tree")
        ((child, _),) = await eventually(lambda: work.notes("tree"))
        await handle.cancel()
        await reaches(handle, "canceled")
        await eventually(lambda: is_gone(child) and is_gone(int(Path("tree.pid").read_text())))


@sqlite_only
async def test_processes_bounds_children_and_leaves_the_other_slots_free(work):
    work.tasks.configure(processes=1)
    async with work.tasks:
        first, second = await work.hold["process"].enqueue_many([{"label": "a"}, {"label": "b"}])
        await reaches(first, "running")
        await (await work.square.enqueue(1)).result()
        assert (await second.get()).status == "queued"
        work.release("a"), work.release("b")
        await second.result()


@sqlite_only
async def test_code_that_will_not_stop_is_abandoned_and_keeps_its_slot(work, monkeypatch):
    monkeypatch.setattr(attempt, "ABANDON_AFTER", 0.05)
    work.tasks.configure(concurrency=1)
    async with work.tasks:
        handle = await work.stubborn.options(timeout="20ms", retries=3).enqueue("deaf")
        assert (await reaches(handle, "failed", attempts=1)).error.code == "timeout"
        following = await work.square.enqueue(2)
        await (await work.square.enqueue(3)).cancel()  # two more turns, and still no slot
        assert (await following.get()).status == "queued"
        work.release("deaf")
        assert await following.result() == 4
    assert (await handle.get()).status == "failed"


@sqlite_only
async def test_a_task_that_completes_before_it_notices_a_cancel_has_succeeded(work):
    async with work.tasks:
        handle = await work.stubborn.enqueue("late")
        await eventually(lambda: work.notes("late"))
        await handle.cancel()
        work.release("late")
        await reaches(handle, "succeeded", cancel_requested=True)


@sqlite_only
async def test_stopped_gives_its_reason_and_passes_except_exception(tasks):
    reasons = []

    @tasks.task(timeout="10ms")
    def careful(ctx: Context) -> None:
        try:
            while True:
                try:
                    ctx.progress(1)
                except Exception:
                    reasons.append("swallowed")
        except Stopped as stopped:
            reasons.append(stopped.reason)
            raise

    async with tasks:
        await reaches(await careful.enqueue(), "failed")
    assert reasons == ["timeout"]


@sqlite_only
async def test_sleeping_threads_do_not_starve_the_hosts_def_routes(make_tasks):
    tasks, app = make_tasks(concurrency=50), FastAPI()
    all_in, done = threading.Barrier(51), threading.Event()
    app.get("/plain")(lambda: "answered")

    @tasks.task
    def sleeper() -> None:
        all_in.wait()
        done.wait()

    async with serving(tasks, app) as client:
        handles = await sleeper.enqueue_many([{}] * 50)
        await asyncio.to_thread(all_in.wait)
        assert (await client.get("/plain")).json() == "answered"
        done.set()
        await asyncio.gather(*(handle.result() for handle in handles))


@sqlite_only
@pytest.mark.parametrize("is_async", [True, False])
async def test_dependencies_are_solved_for_each_attempt(tasks, is_async):
    app, events = FastAPI(), []

    def source():
        return "real"

    def session(name: str = Depends(source)):
        try:
            yield name
            events.append("commit")
        except OSError:
            events.append("rollback")
            raise

    def use(ctx: Context, n: int, db: Annotated[str, Depends(session)]) -> str:
        if ctx.attempt == 1:
            raise OSError
        return db * n

    async def use_async(ctx: Context, n: int, db: str = Depends(session)) -> str:
        return use(ctx, n, db)

    task = tasks.task(use_async if is_async else use, retries=1, retry_delay=0)
    app.dependency_overrides[source] = lambda: "fake"
    async with serving(tasks, app):
        assert await (await task.enqueue(n=2)).result() == "fakefake"
    assert events == ["rollback", "commit"]


@sqlite_only
async def test_output_counts_against_max_result_size(make_tasks):
    tasks = make_tasks(max_result_size=100)

    @tasks.task(retries=2)
    async def talk(ctx: Context, pieces: int) -> str:
        for _ in range(pieces):
            ctx.emit("x" * 28)
        return "y" * 28

    async with tasks:
        await reaches(await talk.enqueue(2), "succeeded")
        for pieces in (3, 4):
            with pytest.raises(TaskFailed, match=r"invalid_result.*max_result_size"):
                await (await talk.enqueue(pieces)).result()


@sqlite_only
async def test_a_dependencys_background_tasks_run_after_a_success(tasks):
    events = []

    async def audited(background: BackgroundTasks):
        background.add_task(events.append, "background")
        try:
            yield
        finally:
            events.append("closed")

    @tasks.task
    async def work(fail: bool, _=Depends(audited)) -> None:
        events.append("work")
        assert not fail

    async with tasks:
        await (await work.enqueue(False)).result()
        with pytest.raises(TaskFailed):
            await (await work.enqueue(True)).result()
    assert events == ["work", "background", "closed", "work", "closed"]


async def test_a_dependency_that_swallows_the_exception_does_not_hide_it(tasks):
    def forgiving():
        with contextlib.suppress(OSError):
            yield

    @tasks.task
    async def broken(_=Depends(forgiving)) -> None:
        raise OSError

    async with tasks:
        assert "OSError" in (await reaches(await broken.enqueue(), "failed")).error.message


@sqlite_only
async def test_a_process_task_can_terminate_its_own_forks(work):
    async with work.tasks:
        assert await (await work.ends_its_fork.enqueue()).result() == -15


@sqlite_only
async def test_the_timeout_covers_a_dependency_that_hangs(tasks):
    async def exhausted_pool():
        await asyncio.Event().wait()

    @tasks.task(timeout="20ms")
    def query(_=Depends(exhausted_pool)) -> None: ...

    async with tasks:
        assert (await reaches(await query.enqueue(), "failed")).error.code == "timeout"
