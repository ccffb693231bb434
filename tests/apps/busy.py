"""Tasks that compute until they are released or canceled, in each way that starves a thread."""

import asyncio
import csv
import ctypes
import os
import sys
import time

from fastapi import FastAPI

from longtasks import Context, LongTasks

from .work import note, released

tasks = LongTasks()


def pieces(label, size):
    """It seldom looks for its release, since a system call would let other threads in."""
    note(label)
    while not released(label):
        until = time.monotonic() + 1
        while time.monotonic() < until:
            yield sum(range(size))


@tasks.task(expose=True)
async def coroutine(ctx: Context, label: str, size: int = 500) -> None:
    for number, _ in enumerate(pieces(label, size)):
        ctx.progress(number)
        await asyncio.sleep(0)


@tasks.task(expose=True)
def thread(ctx: Context, label: str) -> None:
    for _ in pieces(label, 500):
        ctx.check()


@tasks.task(expose=True)
def system_calls(ctx: Context, label: str) -> None:
    with open(os.devnull, "w") as nowhere:
        for number in pieces(label, 10):
            csv.writer(nowhere).writerow([number] * 20)
            ctx.check()


@tasks.task(expose=True)
def one_call(label: str) -> None:
    """Holds the GIL in C until a line is written to the pipe."""
    libc = ctypes.PyDLL(None)
    pipe = os.open(f"{label}.pipe", os.O_RDWR)
    note(label)
    libc.read(pipe, ctypes.create_string_buffer(1), 1)


@tasks.task(expose=True)
def interval() -> float:
    return sys.getswitchinterval()


app = FastAPI()
app.include_router(tasks.router())
