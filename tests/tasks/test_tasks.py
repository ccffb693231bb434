"""Task types, their options, and handles."""

import asyncio
import threading
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import BaseModel

from longtasks import (
    Context,
    InvalidInput,
    NotFound,
    Retry,
    TaskCanceled,
    TaskError,
    TaskFailed,
)
from longtasks.store import prune

from ..support.waiting import eventually, reaches


class Flight(BaseModel):
    code: str
    leaves: datetime


async def test_a_task_runs_to_a_typed_result(tasks):
    leaves = datetime(2027, 1, 1, tzinfo=UTC)

    @tasks.task
    async def search(ctx: Context, origin: str, count: int = 2) -> list[Flight]:
        ctx.progress(1, 4, "Asking")
        return [Flight(code=f"{origin}{n}", leaves=leaves) for n in range(count)]

    handle = await search.options(title="To Lisbon", owner="u1").enqueue("PRG")
    assert (await handle.get()).status == "queued"
    async with tasks:
        assert await handle.result() == [Flight(code=c, leaves=leaves) for c in ("PRG0", "PRG1")]
    task = await tasks.handle(handle.id).get()
    assert (task.status, task.attempts, task.title, task.owner) == (
        "succeeded",
        1,
        "To Lisbon",
        "u1",
    )
    assert task.args == {"origin": "PRG"}
    assert task.progress.model_dump() == {"done": 1, "total": 4, "percent": 25, "message": "Asking"}
    assert task.expires_at - task.finished_at == timedelta(days=7)


async def test_a_coroutine_runs_on_the_applications_loop_and_a_def_in_a_thread(tasks):
    loop = asyncio.get_running_loop()

    @tasks.task
    async def on_loop() -> bool:
        return asyncio.get_running_loop() is loop

    @tasks.task
    def in_thread() -> str:
        return threading.current_thread().name

    async with tasks:
        assert await (await on_loop.enqueue()).result() is True
        assert await (await in_thread.enqueue()).result() == "longtasks-task"
    assert await on_loop() is True


async def test_the_sync_forms_work_from_a_thread_and_under_a_loop(tasks):
    @tasks.task
    def double(n: int) -> int:
        return 2 * n

    async with tasks:
        assert await asyncio.to_thread(lambda: double.enqueue_sync(n=2).result_sync()) == 4
        handles = double.enqueue_many_sync([{"n": 3}, {"n": 4}])
        assert [handle.result_sync(timeout="30s") for handle in handles] == [6, 8]
        assert handles[0].get_sync().status == handles[0].cancel_sync().status == "succeeded"


async def test_higher_priority_first_then_first_in_first_out_across_types(make_tasks):
    tasks, order = make_tasks(concurrency=1), []

    @tasks.task
    async def plain(n: int) -> None:
        order.append(n)

    @tasks.task(priority=1, limit=5)
    async def urgent(n: int) -> None:
        order.append(n)

    handles = await plain.enqueue_many({"n": n} for n in range(3, 150))
    handles.append(await urgent.options(priority=0).enqueue(150))
    handles.append(await plain.options(priority=-1).enqueue(151))
    handles += [await urgent.enqueue(1), await plain.options(priority=1).enqueue(2)]
    handles.append(await plain.options(priority=5).enqueue(0))
    async with tasks:
        await asyncio.gather(*(handle.result() for handle in handles))
    assert order == list(range(152))


async def test_never_more_running_than_the_concurrency(make_tasks):
    tasks, running, peak = make_tasks(concurrency=2), set(), []

    @tasks.task
    async def count(ctx: Context) -> None:
        running.add(ctx.id)
        peak.append(max(len(running), len((await tasks.list(status="running")).items)))
        running.remove(ctx.id)

    handles = await count.enqueue_many([{}] * 50)
    async with tasks:
        await asyncio.gather(*(handle.result() for handle in handles))
    assert (len(peak), max(peak)) == (50, 2)


async def test_a_delayed_task_is_scheduled_and_never_starts_early(tasks):
    @tasks.task
    async def later() -> None: ...

    async with tasks:
        far = await later.options(run_at="2999-01-01T09:00+05:30").enqueue()
        near = await later.options(delay="200ms").enqueue()
        task = await reaches(near, "succeeded")
        assert task.started_at >= task.run_at > task.created_at
        task = await far.get()
        assert (task.status, task.run_at) == ("scheduled", datetime(2999, 1, 1, 3, 30, tzinfo=UTC))


async def test_retries_then_failure_with_the_traceback_for_admins(tasks):
    seen = []

    @tasks.task(retries=2, retry_delay="10ms")
    def flaky(ctx: Context) -> None:
        seen.append(ctx.attempt)
        raise KeyError("secret")

    async with tasks:
        with pytest.raises(TaskFailed) as caught:
            await (await flaky.enqueue()).result()
        assert seen == [1, 2, 3]
        assert (caught.value.code, caught.value.message) == (
            "exception",
            "The task raised KeyError.",
        )
        assert "KeyError: 'secret'" in caught.value.detail
        await reaches(await flaky.options(retries=0).enqueue(), "failed", attempts=1)


async def test_task_error_is_final_and_retry_uses_up_nothing(tasks):
    @tasks.task(retries=1, retry_delay=0)
    async def moody(ctx: Context) -> None:
        if ctx.attempt <= 3:
            raise Retry(after="10ms")
        if ctx.attempt == 4:
            raise OSError
        raise TaskError("Pick two airports.", code="same_airport")

    async with tasks:
        task = await reaches(await moody.options(retries=9).enqueue(), "failed", attempts=5)
        await reaches(await moody.enqueue(), "failed", attempts=5)
    assert (task.error.code, task.error.message) == ("same_airport", "Pick two airports.")


async def test_a_key_gives_the_first_task_and_is_scoped_to_type_and_owner(tasks):
    @tasks.task
    async def pay(cents: int, note: str = "") -> None: ...

    @tasks.task
    async def refund(cents: int) -> None: ...

    keyed = pay.options(key="order-7")
    racing = await asyncio.gather(*(keyed.enqueue(5) for _ in range(20)))
    assert {handle.id for handle in racing} == {(await keyed.enqueue(5, note="")).id}
    with pytest.raises(InvalidInput, match="other arguments"):
        await keyed.enqueue(6)
    await keyed.options(owner="u1").enqueue(5)
    await refund.options(key="order-7").enqueue(5)
    assert len((await tasks.list()).items) == 3


async def test_unique_holds_while_the_task_is_unfinished_and_its_keys_outlast_that(tasks):
    @tasks.task(unique=True)
    async def report(tags: set[str]) -> None: ...

    first, second, other = await report.enqueue_many(
        [{"tags": t} for t in (["a", "b"], ["b", "a"], ["c"])]
    )
    assert first.id == second.id != other.id
    assert (await report.options(key="k").enqueue({"a", "b"})).id == first.id
    assert (await report.options(owner="u1").enqueue({"a", "b"})).id != first.id
    async with tasks:
        await first.result()
    assert (await report.options(key="k").enqueue({"a", "b"})).id == first.id
    assert (await report.enqueue({"a", "b"})).id != first.id


async def test_an_expired_task_is_gone_with_its_key(tasks, engine):
    @tasks.task(retention="300ms")
    async def brief(ctx: Context) -> None:
        ctx.log("hello")
        ctx.emit(1)
        await ctx.checkpoint(1)

    def stored():
        tables = ("tasks", "attempts", "reports", "checkpoints", "outputs", "keys")
        with engine.connect() as c:
            return sum(
                c.exec_driver_sql(f"SELECT count(*) FROM longtasks_{t}").scalar() for t in tables
            )

    async with tasks:
        handle = await brief.options(key="k").enqueue()
        await handle.result()
        tasks._service.store.skew += prune.GRACE
        await eventually(lambda: stored() == 0)
        with pytest.raises(NotFound):
            await handle.get()
        assert (await brief.options(key="k", delay="1h").enqueue()).id != handle.id


async def test_cancel_before_the_start_and_a_result_that_times_out(tasks):
    @tasks.task
    async def never() -> None: ...

    handle = await never.enqueue()
    with pytest.raises(TimeoutError):
        await handle.result(timeout=0.01)
    for _ in range(2):
        task = await handle.cancel()
        assert (task.status, task.error.code, task.attempts) == ("canceled", "canceled", 0)
    with pytest.raises(TaskCanceled):
        await handle.result()


async def test_lists_are_filtered_and_paged_newest_first(tasks):
    @tasks.task
    async def a(n: int = 0) -> None: ...

    @tasks.task(queue="slow")
    async def b() -> None: ...

    ids = [(await (a if n % 2 else b).options(owner=f"u{n % 3}").enqueue()).id for n in range(12)]
    await tasks.handle(ids[3]).cancel()

    async def listed(**filters):
        found, cursor = [], None
        while True:
            page = await tasks.list(**filters, cursor=cursor, limit=2)
            found += [ids.index(task.id) for task in page.items]
            if not (cursor := page.next):
                return found

    assert await listed() == list(range(11, -1, -1))
    assert await listed(name="a") == [11, 9, 7, 5, 3, 1]
    assert await listed(queue="slow") == [10, 8, 6, 4, 2, 0]
    assert await listed(status="canceled") == [3]
    assert await listed(status=["queued", "failed"], owner="u0") == [9, 6, 0]
    with pytest.raises(InvalidInput, match="1,000"):
        await tasks.list(limit=1001)


async def test_hooks_get_the_task_and_one_that_raises_changes_nothing(tasks, caplog):
    seen = []

    @tasks.on("started")
    def before(task):
        seen.append((task.status, task.args))
        raise RuntimeError("a broken hook")

    @tasks.on("finished")
    async def after(task):
        seen.append(((await tasks.handle(task.id).get()).status, task.result))

    @tasks.task
    def work(n: int) -> int:
        seen.append("work")
        return n

    async with tasks:
        assert await (await work.enqueue(3)).result() == 3
    assert seen == [("running", {"n": 3}), "work", ("succeeded", 3)]
    assert "a broken hook" in caplog.text
