"""The task types that the HTTP tests use, in this process and in servers of their own."""

import asyncio
import enum
import hashlib
from datetime import date
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI
from pydantic import BaseModel, Field

from longtasks import Context, File, LongTasks, TaskError

Few = Annotated[int, Field(ge=0, le=1000)]


class Cabin(enum.StrEnum):
    FIRST = "1"
    ECONOMY = "economy"


class Trip(BaseModel):
    origin: str = Field(max_length=20)
    day: date
    cabin: Cabin = Cabin.ECONOMY


class Tour(BaseModel):
    trips: list[Trip]


async def appears(name):
    while not Path(name).exists():
        await asyncio.sleep(0.005)


def declare(tasks):
    @tasks.task(expose=True)
    async def double(n: int = 1) -> int:
        """Doubles a number."""
        return 2 * n

    @tasks.task(expose=True)
    async def echo(value: Any = None) -> Any:
        return value

    @tasks.task(expose=True)
    async def plan(trip: Trip) -> list[Trip]:
        return [trip]

    @tasks.task(expose=True)
    async def count_trips(tour: Tour) -> int:
        return len(tour.trips)

    @tasks.task(expose=True)
    async def gated(ctx: Context, gate: str = "open") -> str:
        """Runs until the file appears."""
        ctx.progress(1, 4, "Waiting")
        await appears(gate)
        return gate

    @tasks.task(expose=True, unique=True)
    async def single(n: int = 1) -> None:
        await appears("open")

    @tasks.task(expose=True)
    async def refuse() -> None:
        raise TaskError("Pick two different airports.", code="same_airport")

    @tasks.task(expose=True)
    async def crash(ctx: Context, until: str = "mended") -> str:
        ctx.log("trying")
        if not Path(until).exists():
            raise KeyError("private text")
        return "mended"

    @tasks.task(expose=True)
    async def talk(ctx: Context, first: Few, then: Few) -> str:
        """Emits numbers, and more of them once the file appears."""
        for n in range(first + then):
            if n == first:
                await appears("open")
            ctx.emit(n)
        return "done"

    @tasks.task(expose=True)
    async def same_file(source: File) -> File:
        return source

    @tasks.task(expose=True)
    def copy(ctx: Context, source: File) -> File:
        made = ctx.file(f"copy of {source.name}")
        with source.open("rb") as data, made.open("wb") as out:
            while piece := data.read(100_000):
                out.write(piece)
        return made

    @tasks.task(expose=True)
    def digests(sources: list[File], extra: File | None = None) -> list[list[str]]:
        found = []
        for file in [*sources, *[extra] * bool(extra)]:
            with file.open("rb") as data:
                found.append([file.name, hashlib.sha256(data.read()).hexdigest()])
        return found

    @tasks.task(queue="back")
    async def hidden(n: int = 0) -> int:
        return n

    return tasks


tasks = declare(LongTasks())
host = FastAPI()
host.include_router(tasks.router(), prefix="/v1")
