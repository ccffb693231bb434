"""However branches race, fail or are canceled, every replay takes the path of the first run."""

import asyncio
import threading

import anyio
import pytest

from longtasks import Context, Retry, Task, TaskFailed
from longtasks.store.outputs import pages
from longtasks.tasks.steps import unloading

from ...support.waiting import LIMIT, eventually, reaches


async def first_of(*, cancel=True, **calls):
    racing = [asyncio.create_task(call, name=name) for name, call in calls.items()]
    done, pending = await asyncio.wait(racing, return_when=asyncio.FIRST_COMPLETED)
    for task in pending if cancel else ():
        task.cancel()
    return "+".join(sorted(task.get_name() for task in done))


async def act(ctx, done, what):
    """An effect, and two replays after it."""
    await ctx.step(what, done.append, what)
    for _ in range(2):
        await ctx.sleep("later", "1d")


@pytest.mark.parametrize("cancel", [True, False])
@pytest.mark.parametrize(("paid_after", "winner"), [(1800, "pay"), (5400, "deadline")])
def test_what_came_first_wins_even_while_no_worker_ran(tasks, kit, cancel, paid_after, winner):
    done = []

    @tasks.task
    async def flow(ctx: Context) -> None:
        calls = {"deadline": ctx.sleep("deadline", "1h"), "pay": ctx.receive("pay", None)}
        await act(ctx, done, await first_of(cancel=cancel, **calls))

    handle = flow.enqueue_sync()
    kit.drain()
    tasks._service.store.skew += paid_after
    handle.send_sync("pay")
    tasks._service.store.skew += 3600
    kit.advance("3d")
    assert (handle.get_sync().status, done) == ("succeeded", [winner])


def test_a_signal_that_loses_a_race_stays_unread(tasks, kit):
    @tasks.task
    async def flow(ctx: Context) -> list:
        winner = await first_of(a=ctx.receive("a", int), b=ctx.receive("b", int))
        return [winner, await ctx.receive("a", int)]

    handle = flow.enqueue_sync()
    kit.drain()
    handle.send_sync("b", 1)
    tasks._service.store.skew += 1
    kit.send(handle, "a", 2)
    assert handle.result_sync(LIMIT) == ["b", 2]


def test_as_completed_gives_one_order_in_every_replay(tasks, kit):
    published, turns = [], {name: threading.Event() for name in "abc"}

    def fetch(name):
        assert turns[name].wait(LIMIT)
        return name

    @tasks.task
    async def flow(ctx: Context) -> None:
        turns["c"].set()
        for next_one in asyncio.as_completed([ctx.step(name, fetch, name) for name in "abc"]):
            await ctx.step("publish", published.append, name := await next_one)
            turns["a" if name == "c" else "b"].set()
            await ctx.sleep("pause", 0 if name != "b" else "1h")
            ctx.emit(name)
            seen.append(name)

    seen, handle = [], flow.enqueue_sync()
    kit.advance("1d")
    assert (handle.get_sync().status, published) == ("succeeded", list("cab"))
    assert seen == list("cacab")


@pytest.mark.parametrize("in_a_thread", [False, True])
def test_a_step_that_a_timer_canceled_times_out_in_every_replay(tasks, kit, in_a_thread):
    done, timed_out = [], threading.Event()

    @tasks.task
    async def flow(ctx: Context) -> None:
        loop = asyncio.get_running_loop()

        def card():
            done.append("card")
            loop.call_soon_threadsafe(timer.reschedule, 0)
            loop.call_soon_threadsafe(loop.call_later, 0.01, timed_out.set)
            timed_out.wait(LIMIT)

        async def async_card():
            done.append("card")
            timer.reschedule(0)
            await asyncio.Event().wait()

        try:
            async with asyncio.timeout(None) as timer:
                await ctx.step("card", card if in_a_thread else async_card)
        except TimeoutError:
            return await act(ctx, done, "invoice")
        await act(ctx, done, "receipt")

    handle = flow.enqueue_sync()
    kit.advance("3d")
    assert (handle.get_sync().status, done) == ("succeeded", ["card", "invoice"])


@pytest.mark.parametrize("in_a_group", [False, True])
@pytest.mark.parametrize("in_a_thread", [False, True])
def test_a_retry_never_runs_beside_a_step_that_was_left_running(
    tasks, kit, in_a_group, in_a_thread
):
    done, began, failed = [], threading.Event(), threading.Event()

    def charge():
        began.set()
        failed.wait(LIMIT)
        done.append("charge")

    async def async_charge():
        began.set()
        await eventually(failed.is_set)
        done.append("charge")

    def mail():
        assert began.wait(LIMIT)
        if not failed.is_set():
            raise OSError

    @tasks.task(retries=1)
    async def flow(ctx: Context) -> None:
        async def mailing():
            try:
                await ctx.step("mail", mail)
            finally:
                asyncio.get_running_loop().call_later(0.05, failed.set)

        calls = ctx.step("charge", charge if in_a_thread else async_charge), mailing()
        if not in_a_group:
            await asyncio.gather(*calls)
            return
        async with asyncio.TaskGroup() as group:
            for call in calls:
                group.create_task(call)

    handle = flow.enqueue_sync()
    kit.drain()
    assert failed.wait(LIMIT)
    kit.advance("1m")
    assert (handle.get_sync().status, done) == ("succeeded", ["charge"])


@pytest.mark.parametrize("asks_for_a_retry", [False, True])
def test_a_failure_that_a_step_has_made_up_for_stands(tasks, kit, asks_for_a_retry):
    done = []

    def flight():
        done.append("flight")
        if done.count("flight") == 1:
            raise OSError

    @tasks.task(retries=3)
    async def trip(ctx: Context) -> None:
        await ctx.step("hotel", done.append, "hotel")
        try:
            await ctx.step("flight", flight)
        except TaskFailed:
            await ctx.step("undo", done.append, "undo")
            if asks_for_a_retry:
                raise Retry from None
            raise

    handle = trip.enqueue_sync()
    kit.advance("1h")
    if asks_for_a_retry:
        assert done == ["hotel", "flight", "undo", "flight"]
        return
    assert (handle.get_sync().status, handle.get_sync().attempts) == ("failed", 1)
    handle.retry_sync(from_step="hotel")
    kit.drain()
    assert done == ["hotel", "flight", "undo", "hotel", "flight"]


@pytest.mark.parametrize("way", ["gather", "group", "race", "race, then return"])
def test_the_child_of_a_step_that_was_given_up_is_canceled(tasks, kit, way):
    @tasks.task
    async def approval(ctx: Context) -> None:
        await ctx.receive("yes", None)

    @tasks.task
    def refund(task: Task) -> None: ...

    @tasks.task(on_failure=refund, retries=1)
    async def flow(ctx: Context) -> None:
        async def failing():
            await ctx.sleep("deadline", "1h")
            await ctx.step("fail", int, "x")

        if way == "gather":
            await asyncio.gather(ctx.step("approval", approval), failing())
        elif way == "group":
            async with asyncio.TaskGroup() as group:
                group.create_task(ctx.step("approval", approval))
                group.create_task(failing())
        await first_of(a=ctx.step("approval", approval), b=ctx.sleep("deadline", "1h"))
        if way == "race":
            await ctx.receive("end", None)

    handle = flow.enqueue_sync()
    kit.advance("1h")
    if way in ("gather", "group"):  # the retry still wants it
        assert [task.status for task in kit.enqueued(approval)] == ["waiting"]
    kit.advance("1h")
    assert [task.status for task in kit.enqueued(approval)] == ["canceled"]
    expected = {"race": "waiting", "race, then return": "succeeded"}.get(way, "failed")
    assert (handle.get_sync().status, len(kit.enqueued(refund))) == (expected, expected == "failed")


async def by_gather(*calls):
    await asyncio.gather(*calls)


async def by_group(*calls):
    async with asyncio.TaskGroup() as group:
        for call in calls:
            group.create_task(call)


async def by_wait(*calls):
    await asyncio.wait([asyncio.create_task(call) for call in calls])


async def by_wait_for(*calls):
    await asyncio.wait_for(by_gather(*calls), LIMIT)


async def by_anyio(*calls):
    async with anyio.create_task_group() as group:
        for call in calls:
            group.start_soon(lambda call=call: call)


async def by_as_completed(*calls):
    for following in asyncio.as_completed(calls):
        await following


@pytest.mark.parametrize(
    "together", [by_gather, by_group, by_wait, by_wait_for, by_anyio, by_as_completed]
)
async def test_a_branch_between_steps_is_not_dropped(tasks, together, caplog):
    mailed = []

    @tasks.task
    async def flow(ctx: Context) -> None:
        approved = asyncio.Event()

        async def notify():
            await asyncio.sleep(0.3)  # longer than the quiet that unloads a task
            await ctx.step("mail", mailed.append, 1)
            await approved.wait()

        async def approve():
            await ctx.receive("yes", None)
            approved.set()

        await together(notify(), approve())

    async with tasks:
        handle = await flow.enqueue()
        await reaches(handle, "waiting")
        assert mailed == [1]
        await handle.send("yes")
        await handle.result(LIMIT)
    assert "outside any step" not in caplog.text


async def test_a_branch_that_never_ends_is_named(tasks, monkeypatch, caplog):
    monkeypatch.setattr(unloading, "_BETWEEN_STEPS", 0)

    async def heartbeat():
        await asyncio.sleep(1e6)

    @tasks.task
    async def flow(ctx: Context) -> None:
        await asyncio.gather(heartbeat(), ctx.receive("yes", None))

    async with tasks:
        await reaches(await flow.enqueue(), "waiting")
    assert "heartbeat was canceled" in caplog.text


async def test_a_bare_branch_that_comes_too_late_is_named(tasks, caplog):
    unloaded, mailed = asyncio.Event(), []

    @tasks.task
    async def flow(ctx: Context) -> None:
        async def notify():
            await unloaded.wait()
            await ctx.step("mail", mailed.append, 1)

        branch = asyncio.create_task(notify())
        branch.add_done_callback(lambda done: done.exception())
        await ctx.receive("yes", None)
        await branch

    async with tasks:
        handle = await flow.enqueue()
        await reaches(handle, "waiting")
        unloaded.set()
        await eventually(lambda: "one of its branches reached step 'mail'" in caplog.text)
        assert not mailed
        await handle.send("yes")
        await handle.result(LIMIT)
    assert mailed == [1]


async def test_branches_say_nothing_twice(tasks):
    @tasks.task
    async def flow(ctx: Context) -> None:
        async def vote(name):
            await ctx.receive(name, None)
            ctx.emit(name)

        await asyncio.gather(*map(vote, "abc"))

    async with tasks:
        handle = await flow.enqueue()
        for count, name in enumerate("cba"):

            async def waits_for_the_rest(count=count):
                return len((await handle.get()).waits or ()) == 3 - count

            await eventually(waits_for_the_rest)
            await handle.send(name)
        await handle.result(LIMIT)
        outputs = await tasks._service.read_merged(pages, (handle.id, 0))
    assert [output.value for output in outputs] == ['"c"', '"b"', '"a"']


def test_a_timeout_that_nobody_catches_names_its_wait(tasks, kit):
    @tasks.task(retries=3)
    async def flow(ctx: Context) -> None:
        await ctx.receive("review", None, timeout="1h")

    handle = flow.enqueue_sync()
    kit.advance("1d")
    task = handle.get_sync()
    assert (task.error.code, task.attempts) == ("timeout", 1)
    assert "'review'" in task.error.message
