"""`on_failure` and `on_cancel`: one follow-up, however the task ended."""

import asyncio

import pytest

from longtasks import ConfigError, Context, LongTasks, Task, TaskError

from ..conftest import serving
from ..support.processes import ADMIN
from ..support.waiting import eventually, reaches


@pytest.mark.parametrize(
    ("way", "status", "code"),
    [
        ("raises", "failed", "exception"),
        ("times out", "failed", "timeout"),
        ("is interrupted", "failed", "interrupted"),
        ("has a failed child", "failed", "children_failed"),
        ("is canceled in bulk", "canceled", "canceled"),
        ("has its parent canceled", "canceled", "canceled"),
        ("is canceled without the application", "canceled", "canceled"),
    ],
)
async def test_the_follow_up_is_created_once(make_tasks, way, status, code):
    tasks, began = make_tasks(), []

    @tasks.task
    async def refund(ctx: Context, task: Task) -> list:
        steps = await tasks.handle(task.id).steps()
        return [task.status, task.error.code, task.args, ctx.owner, steps[0].result]

    @tasks.task
    async def doomed() -> None:
        raise TaskError("No.")

    @tasks.task(on_failure=refund, on_cancel=refund, on_interrupt="fail", retention=0)
    async def order(ctx: Context, number: int) -> None:
        began.append(await ctx.step("charge", lambda: "paid"))
        if way == "raises":
            raise OSError
        if way == "has a failed child":
            await doomed.options(parent=ctx).enqueue()
        else:
            await (ctx.sleep("nap", "1d") if status == "canceled" else asyncio.Event().wait())

    @tasks.task
    async def parent(ctx: Context) -> None:
        more = {"timeout": 1, "retries": 1, "retry_delay": 0} if way == "times out" else {}
        await order.options(parent=ctx, **more).enqueue(7)

    async with serving(tasks) as client:
        root = await parent.options(owner="u1").enqueue()
        await eventually(lambda: began)
        (listed,) = (await tasks.list(name="order")).items
        if way == "is canceled in bulk":
            await client.post("/ops/cancel", json={"name": "order"}, headers=ADMIN)
        elif way == "has its parent canceled":
            await root.cancel()
        elif status == "canceled":
            await make_tasks().handle(listed.id).cancel()
        if way != "is interrupted":
            await reaches(tasks.handle(listed.id), status)
    async with tasks:
        (follow_up,) = (await tasks.list(name="refund")).items
        result = await tasks.handle(follow_up.id).result()
    assert result == [status, code, {"number": 7}, "u1", "paid"]


def test_options_that_cannot_work_are_refused_when_declared():
    tasks = LongTasks()

    async def tell(task: Task) -> None: ...
    async def work(number: int) -> None: ...

    for options, said in [
        ({"on_failure": tell}, "is not a task type"),
        ({"on_cancel": tasks.task(work, name="wrong")}, "must take one argument, `task: Task`"),
        ({"on_cancel": LongTasks().task(tell)}, "declare tell on this LongTasks"),
        ({"retry_on": OSError()}, "is not exception classes"),
    ]:
        with pytest.raises(ConfigError, match=said):
            tasks.task(work, **options)
