"""One workflow in each executor. Each effect is noted in a file, outside the queue."""

import asyncio
from datetime import date

from pydantic import BaseModel, field_validator

from longtasks import Context, LongTasks, Task, TaskError

from .work import note, notes, released

tasks = LongTasks()


class Address(BaseModel):
    city: str
    day: date

    @field_validator("city")
    @classmethod
    def served(cls, city: str) -> str:
        if city == "Atlantis":
            raise ValueError("We do not ship there.")
        return city


def charge(order: int) -> date:
    note("charge")
    return date(2027, 1, order)


async def pack() -> tuple[int, int]:
    note("pack")
    await asyncio.sleep(0)
    if not released("pack"):
        raise OSError("Out of boxes.")
    return 1, 2


@tasks.task
async def ship(address: Address) -> str:
    note("ship")
    return address.city


@tasks.task
async def refund(ctx: Context, task: Task) -> str:
    note("refund")
    return f"{task.status} {task.args['order']} {ctx.owner}"


async def on_loop(ctx: Context, order: int) -> list:
    ctx.log("begun"), ctx.emit("begun")
    paid = await ctx.step("charge", charge, order)
    address = await ctx.ask("address", Address, prompt="Where to?", timeout="1d")
    if not await ctx.receive("review", bool):
        raise TaskError("Refused.", code="refused")
    ctx.log("approved"), ctx.emit("approved")
    await ctx.sleep("cooling off", "1d")
    boxes = await ctx.step("pack", pack)
    return [
        paid.day,
        type(boxes).__name__,
        await ctx.step("ship", ship, address),
        len(notes("charge")),
    ]


def in_thread(ctx: Context, order: int) -> list:
    ctx.log("begun"), ctx.emit("begun")
    paid = ctx.step_sync("charge", charge, order)
    address = ctx.ask_sync("address", Address, prompt="Where to?", timeout="1d")
    if not ctx.receive("review", bool):
        raise TaskError("Refused.", code="refused")
    ctx.log("approved"), ctx.emit("approved")
    ctx.sleep_sync("cooling off", "1d")
    boxes = ctx.step("pack", pack)
    return [
        paid.day,
        type(boxes).__name__,
        ctx.step_sync("ship", ship, address),
        len(notes("charge")),
    ]


OPTIONS = {"expose": True, "on_failure": refund, "on_cancel": refund, "retries": 1}
fulfil = {
    "async": tasks.task(on_loop, name="async", **OPTIONS),
    "thread": tasks.task(in_thread, name="thread", **OPTIONS),
    "process": tasks.task(in_thread, name="process", executor="process", **OPTIONS),
    "async_process": tasks.task(on_loop, name="async_process", executor="process", **OPTIONS),
}
