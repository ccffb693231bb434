"""What the victims serve. Everything that a task does goes into the journal."""

import asyncio
import time

from fastapi import FastAPI

from longtasks import Context, LongTasks, Task, TaskError

from .. import journal

tasks = LongTasks()


def outcome(task):
    """What must never change once anyone has seen it. `task` is its JSON."""
    error = task["error"] and task["error"]["code"]
    return {"id": task["id"], "outcome": [task["status"], task["result"], error]}


def _end(ctx, fate):
    if fate == "fail" or (fate == "retry" and ctx.attempt == 1):
        journal.note("raised", id=ctx.id, attempt=ctx.attempt)
        raise TaskError("As asked.", code="asked") if fate == "fail" else RuntimeError("As asked.")
    journal.note("returned", id=ctx.id, attempt=ctx.attempt)
    return ctx.attempt  # so that two attempts never have the same outcome


@tasks.task(expose=True, retries=1, retry_delay=0.1)
async def on_loop(ctx: Context, number: int, seconds: float, fate: str) -> int:
    journal.note("started", id=ctx.id, attempt=ctx.attempt, number=number)
    await asyncio.sleep(seconds)
    return _end(ctx, fate)


@tasks.task(expose=True, retries=1, retry_delay=0.1)
def in_thread(ctx: Context, number: int, seconds: float, fate: str) -> int:
    journal.note("started", id=ctx.id, attempt=ctx.attempt, number=number)
    time.sleep(seconds)  # deaf to a stop, so it ends even after its lease is lost
    return _end(ctx, fate)


@tasks.job(every="1s", missed="all", overlap="allow")
async def each_second(ctx: Context) -> int:
    journal.note("started", id=ctx.id, attempt=ctx.attempt, due=ctx.scheduled_for.timestamp())
    await asyncio.sleep(0.1)
    return _end(ctx, "succeed")


@tasks.on("finished")
async def finished(task: Task) -> None:
    journal.note("seen", **outcome(task.model_dump()))


app = FastAPI()
app.include_router(tasks.router())
