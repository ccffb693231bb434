"""The application whose database is kept in this folder, and how to read all of it."""

import asyncio
import json

from longtasks import Context, File, Limit, LongTasks, Task, TaskError
from longtasks.store import outputs, pauses
from longtasks.tasks import operations

FOREVER = "90 years"


def create(database_url, *, holding):
    tasks = LongTasks(database_url=database_url, retention=FOREVER, lease=1, shutdown_grace=0)

    @tasks.task
    def shout(ctx: Context, source: File) -> File:
        loud = ctx.file("hlasitě.txt")
        with source.open("r") as text, loud.open("w") as out:
            out.write(text.read().upper())
        return loud

    @tasks.task(queue="mail")
    async def echo(value: dict | int) -> dict | int:
        if value == 0:
            raise TaskError("Zero is too few.", code="too_few")
        return value

    @tasks.task(limit=Limit(1, per="owner"), rate="100/1m", unique=True)
    async def long(ctx: Context, n: int) -> dict | None:
        if holding:
            ctx.progress(1, 2, "Halfway")
            ctx.log("A line")
            ctx.emit("A piece")
            await ctx.checkpoint({"page": 7})
            await asyncio.Event().wait()
        return ctx.saved

    @tasks.task
    async def parent(ctx: Context) -> str:
        await echo.options(parent=ctx).enqueue(1)
        await long.options(parent=ctx).enqueue(3)
        return "all done"

    @tasks.task
    def undo(task: Task) -> str:
        return task.status

    @tasks.task(on_cancel=undo)
    async def order(ctx: Context) -> list:
        first = await ctx.step("charge", lambda: holding)
        waits = ctx.ask("size", int, timeout=FOREVER), ctx.step("part", long, 4)
        return [first, *await asyncio.gather(*waits), await ctx.receive("early", str)]

    return tasks, shout, echo, long, parent, order


async def everything(tasks):
    service, found = tasks._service, {"tasks": {}, "jobs": {}}
    for listed in (await tasks.list()).items:
        task = (await tasks.handle(listed.id).get()).model_dump(mode="json")
        task["attempt_list"] = [
            a.model_dump(mode="json") for a in await operations.history(service, listed.id)
        ]
        task["outputs"] = [
            json.loads(o[2]) for o in await service.read_merged(outputs.pages, (listed.id, 0))
        ]
        task["steps"] = [s.model_dump(mode="json") for s in await tasks.handle(listed.id).steps()]
        found["tasks"][listed.id] = task
    for job in (await tasks.jobs.list()).items:
        runs = (await tasks.jobs.runs(job.name)).model_dump(mode="json")["items"]
        found["jobs"][job.name] = job.model_dump(mode="json") | {"runs": runs}
    return found | {"paused": await service.read(pauses.paused_queues)}
