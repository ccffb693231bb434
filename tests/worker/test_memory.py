"""What an attempt holds: nothing once it has failed, and little for output that is not stored."""

import asyncio
import contextlib
import contextvars
import gc
import json
import logging
import threading
import tracemalloc
import weakref

import pytest
from fastapi import Depends

from longtasks import Context, Retry, TaskError, TaskFailed
from longtasks.store import attempts
from longtasks.store.outputs import pages
from longtasks.tasks import context as context_module
from longtasks.testing import context
from longtasks.worker.attempt import Attempt

from ..conftest import sqlite_only
from ..support.waiting import eventually, reaches

variable = contextvars.ContextVar("variable")


class Big:
    pass


@pytest.fixture
def held():
    """Makes objects, and has those that are still alive. The collector is off."""

    class Held(weakref.WeakSet):
        made = 0

        def new(self):
            self.add(big := Big())
            self.made += 1
            return big

    gc.collect()
    gc.disable()
    yield Held()
    gc.enable()


def fail(held, how):
    big = held.new()
    variable.set(big)
    match how:
        case "chained":
            try:
                fail(held, "raise")
            except OSError as error:
                kept = error  # a cycle of the task's own making
                raise ValueError from kept
        case "group":
            raise ExceptionGroup("both", [OSError(big), ValueError(big)])
        case "refuse":
            raise TaskError("No.")
        case "later":
            raise Retry("1d")
        case "result":
            return big
    raise OSError(big)


STATUS = {"later": "scheduled", "cancel": "canceled", "wait": "waiting", "branches": "waiting"}
WAYS = "raise chained group refuse later result step async_step timeout cancel wait branches"


@sqlite_only
@pytest.mark.parametrize("wrapped", ["bare", "dependency", "around"])
@pytest.mark.parametrize("form", ["async", "thread", "decorated"])
async def test_a_failure_frees_what_it_held_with_the_collector_off(
    tasks, held, form, wrapped, monkeypatch
):
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler()])

    async def fail_async():
        fail(held, "raise")

    async def branch(ctx, name):
        big = held.new()
        await ctx.receive(name, None)
        return big

    async def on_the_loop(ctx: Context, how: str) -> object:
        _big = held.new()
        ctx.progress(1)
        match how:
            case "step":
                await ctx.step("fail", fail, held, "raise")
            case "async_step":
                await ctx.step("fail", fail_async)
            case "timeout" | "cancel":
                await asyncio.Event().wait()
            case "wait":
                await ctx.sleep("rest", "1d")
            case "branches":
                await asyncio.gather(branch(ctx, "one"), branch(ctx, "two"))
        return fail(held, how)

    def in_a_thread(ctx: Context, how: str) -> object:
        _big = held.new()
        ctx.progress(1)
        match how:
            case "step":
                ctx.step("fail", fail, held, "raise")
            case "async_step":
                ctx.step("fail", fail_async)
            case "timeout" | "cancel":
                while not threading.Event().wait(0.005):
                    ctx.check()
            case "wait" | "branches":
                ctx.sleep("rest", "1d")
        return fail(held, how)

    def session():
        yield held.new()

    body = in_a_thread if form == "thread" else on_the_loop
    depends = Depends(session) if wrapped == "dependency" else None

    async def awaits(ctx: Context, how: str, db=depends) -> object:
        return await body(ctx, how)

    def calls(ctx: Context, how: str, db=depends) -> object:
        return body(ctx, how)

    if wrapped == "around":

        @tasks.around
        async def outer(ctx):
            _big = held.new()
            yield

        @tasks.around
        def inner(ctx):
            _big = held.new()
            yield

    task = tasks.task(awaits if form == "async" else calls)
    async with tasks:
        for how in WAYS.split():
            made = held.made
            handle = await task.options(timeout=0.1 if how == "timeout" else None).enqueue(how)
            if how == "cancel":
                await eventually(lambda made=made: held.made > made)
                await handle.cancel()
            await reaches(handle, STATUS.get(how, "failed"), attempts=1)
            await eventually(lambda: not (held or live_attempts()))


def live_attempts():
    """One holds its arguments and its checkpoint."""
    return [one for one in gc.get_objects(0) if type(one) is Attempt]


@sqlite_only
async def test_a_handler_that_keeps_the_record_keeps_no_local(tasks, held, caplog):
    @tasks.task
    def broken() -> None:
        _big = held.new()
        locals()  # as an error reporter does
        raise OSError

    async with tasks:
        await reaches(await broken.enqueue(), "failed")
    assert (caplog.records[0].exc_info[0], held.made, len(held)) == (OSError, 1, 0)


@sqlite_only
async def test_a_child_frees_what_a_failure_held(observed):
    async with observed.tasks:
        await reaches(await observed.hoard.enqueue(True), "failed")
        assert await (await observed.hoard.enqueue(False)).result() == [False, True]


@sqlite_only
async def test_a_step_that_fails_in_an_except_block_leaves_that_exception_whole(tasks):
    def book():
        raise OSError

    @tasks.task
    def trip(ctx: Context) -> None:
        try:
            book()
        except OSError:
            with contextlib.suppress(TaskFailed):
                ctx.step("undo", int, "not a number")
            raise

    async with tasks:
        assert "in book" in (await reaches(await trip.enqueue(), "failed")).error.detail


@sqlite_only
async def test_a_coroutine_that_passes_its_error_to_a_task_lives_on(tasks):
    asked = asyncio.Queue()

    async def reader():
        while True:
            answer = await asked.get()
            try:
                raise ConnectionError
            except ConnectionError as error:
                answer.set_exception(error)

    @tasks.task(retries=1, retry_delay=0, timeout=20)
    async def query() -> None:
        asked.put_nowait(answer := asyncio.get_running_loop().create_future())
        await answer

    reading = asyncio.create_task(reader())
    async with tasks:
        task = await reaches(await query.enqueue(), "failed", attempts=2)
    assert "ConnectionError" in task.error.message
    assert reading.cancel()


def test_output_that_is_not_stored_takes_little_more_than_its_bytes():
    ctx = context()
    tracemalloc.start()
    for number in range(20_000):
        ctx.emit(100 + number % 900)
    snapshot = tracemalloc.take_snapshot()
    tracemalloc.stop()
    # Not all that was traced: threads that other tests have left may allocate meanwhile.
    files = "*/tasks/outputs.py", "*/tasks/attempt_state.py", "*/plumbing/jsontext.py"
    ours = snapshot.filter_traces([tracemalloc.Filter(True, file) for file in files])
    assert 20_000 * 3 < sum(trace.size for trace in ours.traces) < 20_000 * 3 * 2


@pytest.mark.parametrize("executor", ["async", "process"])
async def test_much_output_is_stored_in_small_turns_and_before_its_checkpoint(
    observed, executor, monkeypatch
):
    reports, report = [], attempts.report

    async def spy(turn, batch):
        reports.extend(batch)
        return await report(turn, batch)

    monkeypatch.setattr(attempts, "report", spy)
    async with observed.tasks:
        handle = await observed.flood[executor].enqueue()
        await handle.result()
        last = await observed.tasks._service.read_merged(pages, (handle.id, 11_998))
    assert [int(text) for one in reports for text in one.outputs] == list(range(12_000))
    assert max(len(one.outputs) for one in reports) == 1000
    assert [one.last_output >= 6000 for one in reports if one.state] == [True]
    assert [(row.number, json.loads(row.value)) for row in last] == [(11999, 11998), (12000, 11999)]


@sqlite_only
async def test_the_number_of_outputs_has_a_limit(observed, monkeypatch):
    monkeypatch.setattr(context_module, "MOST_OUTPUTS", 2500)
    async with observed.tasks:
        handle = await observed.flood["thread"].options(retries=1).enqueue()
        error = (await reaches(handle, "failed", attempts=1)).error
        assert len(await observed.tasks._service.read_merged(pages, (handle.id, 2400))) == 100
    assert error.code == "invalid_result"
    assert "limit of 2,500 pieces" in error.message
