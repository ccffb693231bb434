"""What the tests of the command line, the client and the test kit run."""

import asyncio
import os
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Header
from pydantic import BaseModel, SecretStr, field_validator

from longtasks import Context, File, LongTasks, TaskError

tasks = LongTasks()


@tasks.task(expose=True)
async def add(a: int, b: int = 1) -> int:
    return a + b


@tasks.task(expose=True)
async def describe(
    zip: str = "", tags: list[str] | None = None, sizes: list[int] | None = None, extra: Any = 0
) -> None:
    pass


@tasks.task(expose=True)
async def refuse(ctx: Context, text: str = "No.", crash: bool = False) -> None:
    ctx.progress(1, 2, text)
    ctx.log(text)
    ctx.emit(text)
    raise RuntimeError(text) if crash else TaskError(text, code="refused")


@tasks.task(expose=True)
async def count(ctx: Context, to: int, stop_at: int = -1) -> int:
    """Emits each number once. Before `stop_at` it waits for a file named "go"."""
    for number in range(ctx.saved or 0, to):
        while number == stop_at and not Path("go").exists():
            await asyncio.sleep(0.01)
        ctx.emit(number)
        ctx.progress(number + 1, to, "[red]Counting")
        await ctx.checkpoint(number + 1)
    return to


@tasks.task(expose=True)
def shout(ctx: Context, source: File, end: str = "") -> File:
    result = ctx.file(f"loud-{source.name}")
    with source.open("rb") as given, result.open("wb") as out:
        out.write(given.read().upper() + end.encode())
    return result


@tasks.task(expose=True)
def bundle(sources: list[File], tags: list[str], note: str | None = "x", extra: Any = 0) -> dict:
    return {"sources": sources, "others": [tags, note, extra]}


@tasks.task(executor="process")
def in_child(ctx: Context, delay: int = 0) -> int:
    add.options(delay=delay, parent=None if delay else ctx).enqueue_sync(a=1)
    return os.getpid()


class Seat(BaseModel):
    row: int
    pin: SecretStr = SecretStr("")

    @field_validator("row")
    @classmethod
    def exists(cls, row: int) -> int:
        if row == 13:
            raise ValueError("There is no row 13.")
        return row


@tasks.task(expose=True)
async def book(ctx: Context, question: str = "seat", prompt: str = "Which seat?") -> list:
    await ctx.step("hold", lambda: prompt)
    seat = await ctx.ask(question, Seat, prompt=prompt, timeout="1d")
    return [seat.row, seat.pin.get_secret_value(), *[await ctx.receive("paid", int) for _ in "12"]]


@tasks.task(expose=True)
async def reveal(seat: Seat, source: File | None = None) -> str:
    return seat.pin.get_secret_value()


@tasks.task(expose=True)
async def march(ctx: Context, steps: int) -> None:
    for number in range(steps):
        await ctx.step("one", asyncio.sleep, 0, number)


@tasks.job(every="1h")
async def tidy() -> str:
    return "tidied"


def user(authorization: str = Header("")):
    return authorization.removeprefix("Bearer ") or None


app = FastAPI()
app.include_router(tasks.router(user=user), prefix="/api/v1")
