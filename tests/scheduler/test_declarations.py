"""Jobs that are declared in code or in the file, and several processes that share them."""

import asyncio
import signal
from functools import partial
from pathlib import Path

import pytest
from sqlalchemy import text

from longtasks import ConfigError, Conflict, LongTasks, NotFound

from ..support.waiting import eventually
from .conftest import succeeded


@pytest.fixture
def build(make_tasks):
    """One version of an application, whose job is `sweep`."""

    def make(settings=None, **fields):
        tasks = make_tasks(**settings or {})

        @(tasks.job(**fields) if fields else tasks.task)
        async def sweep(days: int = 1) -> int:
            return days

        return tasks

    return make


def shows(tasks, **fields):
    async def check():
        job = await tasks.jobs.get("sweep")
        return all(getattr(job, name) == value for name, value in fields.items()) and job

    return eventually(check)


async def test_a_job_in_the_file_has_its_arguments_and_the_default_interval(build):
    Path("longtasks.toml").write_text(
        'default_interval = "2h"\n[jobs.spam]\ntask = "sweep"\nargs = { days = 30 }'
    )
    async with build() as tasks:
        job = await tasks.jobs.get("spam")
        assert (job.source, job.every, job.schedule) == ("file", "2h", "Every 2 hours")
        assert await (await tasks.jobs.run("spam")).result() == 30
        with pytest.raises(Conflict, match=r"declared in longtasks\.toml\. Pause it"):
            await tasks.jobs.delete("spam")


async def test_restarts_move_no_due_time_and_end_no_pause(build):
    async with build(every="1h") as tasks:
        before = await tasks.jobs.get("sweep")
        paused = await tasks.jobs.pause("sweep")
    for _ in range(3):
        async with build(every="1h") as tasks:
            assert (await tasks.jobs.list()).items == [paused]
    assert (await tasks.jobs.resume("sweep")).next_run_at == before.next_run_at


async def test_an_edit_holds_until_the_declaration_changes_and_a_pause_beyond(build):
    async with build(every="1h") as tasks:
        edited = await tasks.jobs.save("sweep", every="3h", args={"days": 5})
    async with build(every="1h") as tasks:
        assert await tasks.jobs.get("sweep") == edited
        await tasks.jobs.pause("sweep")
    for fields in {"paused": True}, {"paused": False}:
        async with build(every="2h", **fields) as tasks:
            job = await tasks.jobs.get("sweep")
            assert (job.every, job.args, job.paused_reason) == ("2h", {}, "Paused by an admin.")


async def test_a_declared_pause_ends_with_the_declaration_or_a_resume(build):
    async with build(every="1h", paused=True) as tasks:
        assert (await tasks.jobs.get("sweep")).paused_reason == "Declared as paused."
    async with build(every="1h") as tasks:
        assert not (await tasks.jobs.get("sweep")).paused
    async with build(every="1h", paused=True) as tasks:
        assert not (await tasks.jobs.resume("sweep")).paused
    async with build(every="1h", paused=True) as tasks:
        assert not (await tasks.jobs.get("sweep")).paused


async def test_a_change_waits_for_the_last_worker_with_the_old_declaration(build, request):
    for number in signal.SIGTERM, signal.SIGINT:  # the two share this process's handlers
        request.addfinalizer(partial(signal.signal, number, signal.getsignal(number)))
    old, new = build(every="1h", title="Old"), build(every="1h", title="New")
    async with old:
        before = await old.jobs.get("sweep")
        await new.__aenter__()
        during = await new.jobs.get("sweep")
    try:
        assert during == before
        assert (await shows(new, title="New")).next_run_at == before.next_run_at
        async with old:  # a straggler does not bring its version back
            assert (await old.jobs.get("sweep")).title == "New"
    finally:
        await new.__aexit__()


async def test_a_worker_takes_its_job_back_from_a_version_that_came_and_went(build, engine):
    async with build({"lease": 1}, every="1h") as tasks:
        with engine.begin() as connection:
            connection.execute(
                text(
                    "UPDATE longtasks_jobs SET declared = 'other', spec = replace(spec, '1h', '9h')"
                )
            )
        assert (await shows(tasks, every="1h")).orphaned is False


async def test_a_script_declares_nothing(build):
    script = build(every="2h")
    assert (await script.jobs.list()).items == []
    async with build(every="1h"):
        pass
    job = await script.jobs.get("sweep")
    assert (job.every, job.orphaned) == ("1h", True)


async def test_an_orphan_does_not_fire_and_can_be_deleted(build):
    async with build({"run_jobs": False}, every="1h", start_at="0s"):
        pass
    async with build() as tasks:
        assert await tasks.jobs.fire_due() == []
        job = await tasks.jobs.get("sweep")
        assert (job.orphaned, job.recent) == (True, [])
        await tasks.jobs.delete("sweep")
        with pytest.raises(NotFound):
            await tasks.jobs.get("sweep")


async def test_a_build_that_lacks_the_task_type_leaves_the_job_alone(build, make_tasks):
    saved = await build().jobs.save("sweep", task="sweep", every="1h", start_at="0s")
    async with make_tasks() as lacking:
        assert await lacking.jobs.fire_due() == []
        assert (await lacking.jobs.list()).items == [saved]
        with pytest.raises(ValueError, match="a task type that this process lacks"):
            await lacking.jobs.run("sweep")
    async with build() as tasks:
        await shows(tasks, recent=["succeeded"])


async def test_a_change_through_one_process_reaches_the_timer_of_another(build):
    admin = build()
    async with build():
        await admin.jobs.save("sweep", task="sweep", every="1d")
        await admin.jobs.save("sweep", every="50ms")
        await succeeded(admin, "sweep", 2)
        await admin.jobs.pause("sweep")
        count = len((await admin.jobs.runs("sweep", limit=1000)).items)
        await admin.jobs.save("witness", task="sweep", every="50ms")
        await succeeded(admin, "witness", 3)
        assert len((await admin.jobs.runs("sweep", limit=1000)).items) == count


async def test_the_timer_is_set_for_the_soonest_due_time(build):
    async with build(every="1d") as tasks:
        due = (await tasks.jobs.save("soon", task="sweep", every="1h")).next_run_at
        mirror = tasks._runtime.scheduler.job_store
        await eventually(lambda: [job.id for job in mirror.get_all_jobs()] == ["soon", "sweep"])
        assert abs((mirror.get_next_run_time() - due).total_seconds()) < 60


@pytest.mark.parametrize(
    "spec",
    [
        "not JSON",
        "[1]",
        '{"name": "bad", "task": "sweep", "count_from": "finish"}',
        '{"name": "bad", "task": "sweep", "cron": "0 0 30 2 *"}',
        '{"name": "bad", "task": "sweep", "every": "1h", "args": 5, "from_a_later_version": 1}',
    ],
)
async def test_a_broken_job_stops_nothing_and_can_be_mended(build, engine, spec, caplog):
    tasks = build()
    await tasks.jobs.save("bad", task="sweep", every="1h", start_at="0s")
    begun = await tasks.jobs.run("bad")
    with engine.begin() as connection:
        connection.execute(text("UPDATE longtasks_jobs SET spec = :spec"), {"spec": spec})
    await tasks.jobs.save("good", task="sweep", every="50ms")
    async with tasks:
        assert await begun.result() == 1
        await succeeded(tasks, "good", 2)
        bad, _ = (await tasks.jobs.list()).items
        assert bad.schedule.startswith("Job bad is broken. Edit it.")
        assert caplog.text.count("Job bad is broken") == 1
        await tasks.jobs.save("bad", every="50ms", args={})
        await succeeded(tasks, "bad", 2)


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ('task = "swep"', "task: There is no task type 'swep'. Did you mean 'sweep'?"),
        ('every = "1h"', "task: required"),
        ('task = "sweep"\nargs = { day = 1 }', "Did you mean 'days'?"),
        ('task = "sweep"\ncron = "0 0 30 2 *"', "cron: '0 0 30 2 *' never fires"),
        ('task = "sweep"\nevery = 0', "every: 0 is too short"),
    ],
)
async def test_a_bad_job_in_the_file_stops_the_start(lines, said):
    Path("longtasks.toml").write_text(f"[jobs.spam]\n{lines}")
    tasks = LongTasks()

    @tasks.task
    def sweep(days: int = 1) -> None: ...

    with pytest.raises(ConfigError, match=r"^Job spam: ") as refusal:
        await tasks.__aenter__()
    assert said in str(refusal.value)


async def test_a_bad_job_in_code_is_refused():
    tasks = LongTasks()

    def sweep() -> None: ...

    with pytest.raises(ConfigError, match=r"'evry'\. Did you mean 'every'"):
        tasks.job(evry="1h")
    with pytest.raises(ConfigError, match=r"Job sweep: timezone: .* 'Europe/Prague'"):
        tasks.job(cron="@daily", timezone="prague")(sweep)
    tasks.job(every="1h")(sweep)
    Path("longtasks.toml").write_text('[jobs.sweep]\ntask = "sweep"')
    with pytest.raises(ConfigError, match="declared in code and in longtasks"):
        await tasks.__aenter__()


async def test_each_process_never_overlaps_and_outlives_an_error(caplog):
    tasks, events = LongTasks(run_jobs=False, run_tasks=False), []

    @tasks.each_process(every="10ms")
    async def flush():
        events.append("in")
        await asyncio.sleep(0.03)  # longer than its period
        events.append("out")
        raise OSError("no room")

    async with tasks:
        await eventually(lambda: len(events) >= 5 and events[-1] == "in")
        calls = events.count("in")
    assert events == ["in", "out"] * (calls + 1)
    assert "no room" in caplog.text


async def test_apscheduler_is_what_fires_jobs(build):
    async with build(every="1d") as tasks:
        scheduler, store = tasks._runtime.scheduler, tasks._service.store
        scheduler.apscheduler.pause()
        await tasks.jobs.save("soon", task="sweep", every="1h", start_at="0s")
        await eventually(lambda: scheduler.apscheduler.get_job("soon"))
        await store.thread.run(scheduler._poll)
        assert (await tasks.jobs.runs("soon")).items == []
        job = scheduler.apscheduler.get_job("soon")
        following = job.trigger.get_next_fire_time(job.next_run_time, job.next_run_time)
        assert round((following - job.next_run_time).total_seconds()) == 3600
        scheduler.apscheduler.resume()
        assert len(await succeeded(tasks, "soon", 1)) == 1
