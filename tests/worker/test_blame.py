"""Only the culprit fails for a crash. Real workers, killed by their own tasks or from outside."""

import asyncio

import pytest

from ..conftest import sqlite_only
from ..support.waiting import eventually, reaches, until

APP = "tests.apps.work"


async def supervise(launch, *culprits):
    """Restarts a worker until these tasks have finished. Returns how often it died."""

    async def done():
        return all([(await handle.get()).finished_at for handle in culprits])

    for deaths in range(20):
        worker = launch.python("-m", "longtasks", "worker", APP, lease=1)

        async def over(worker=worker):
            return worker.popen.poll() is not None or await done()

        await eventually(over)
        if await done():
            return deaths
    raise AssertionError("The worker never stopped dying.")


async def test_alone_a_task_fails_at_its_third_crash(work, launch):
    poison = await work.kill_worker.enqueue()
    assert await supervise(launch, poison) == 3
    task = await reaches(poison, "failed", attempts=3, interruptions=3)
    assert (task.error.code, "point at this task" in task.error.message) == ("interrupted", True)


async def test_crashes_with_a_shutdown_between_them_are_not_in_a_row(work, launch):
    handle = await work.hold["async"].enqueue("long")
    for count, how in enumerate(["kill", "kill", "terminate", "kill"], 1):
        worker = launch.worker(APP, lease=1, shutdown_grace=0)
        until(lambda n=count: len(work.notes("long")) == n)
        getattr(worker, how)()
    work.release("long")
    launch.worker(APP, lease=1)
    await reaches(handle, "succeeded", interruptions=4)


@pytest.mark.timeout(240)
async def test_only_the_culprit_fails_beside_waiting_parents_and_a_long_task(work, launch):
    long = await work.hold["async"].enqueue("long")
    parents = await work.await_result.enqueue_many([{"task_id": long.id}] * 5)
    poison = await work.kill_worker.enqueue()
    assert await supervise(launch, poison) == 5
    work.release("long")
    for handle in long, *parents:
        await reaches(handle, "succeeded")
    assert (await poison.get()).status == "failed"


@sqlite_only
@pytest.mark.timeout(240)
async def test_a_second_culprit_does_not_condemn_a_bystander(work, launch):
    bystander, first = await work.hold["async"].enqueue("long"), await work.kill_worker.enqueue()
    for _ in range(2):
        launch.python("-m", "longtasks", "worker", APP).wait()
    second = await work.kill_worker.enqueue()
    await supervise(launch, first, second)
    work.release("long")
    assert (await reaches(bystander, "succeeded")).interruptions >= 5
    assert [(await handle.get()).status for handle in (first, second)] == ["failed"] * 2


@sqlite_only
@pytest.mark.parametrize("how", ["checkpoint", "step", "the same checkpoint"])
async def test_progress_clears_the_count(work, launch, how):
    handle = await work.advance.enqueue(how)
    for count in range(1, 4):
        worker = launch.worker(APP)
        until(lambda n=count: len(work.notes("advance")) == n)
        worker.kill()
    work.release("advance")
    launch.worker(APP)
    await reaches(handle, "failed" if how == "the same checkpoint" else "succeeded")


@sqlite_only
async def test_tasks_that_have_crashed_together_wait_for_no_long_task(work, launch):
    await work.hold["async"].enqueue("all")
    handles = await work.hold["async"].enqueue_many([{"label": "short"}] * 4)
    for count in range(1, 5):  # after two kills they start together, and after three in turn
        worker = launch.worker(APP)
        until(lambda n=count: len(work.notes("short")) == 4 * n)
        if count < 4:
            worker.kill()
    work.release("short")
    await asyncio.gather(*(handle.result() for handle in handles))
    assert len(work.notes("all")) == 4


@pytest.mark.parametrize("overrides", ["{not json", "null"])
async def test_a_row_that_cannot_be_read_fails_alone(tasks, engine, overrides):
    handles = await tasks.task(name="quick")(lambda: None).enqueue_many([{}] * 4)
    with engine.begin() as connection:
        sql = f"UPDATE longtasks_tasks SET overrides = '{overrides}' WHERE id = '{handles[1].id}'"
        connection.exec_driver_sql(sql)
    async with tasks:
        for handle in handles:
            await reaches(handle, "failed" if handle is handles[1] else "succeeded")
