"""Hosts that treat signals in ways of their own, and a task that forks."""

import asyncio
import contextlib
import multiprocessing
import signal
import time

import uvicorn
from fastapi import FastAPI

from longtasks import LongTasks

from .work import hold_async, note, released

tasks = LongTasks()
tasks.task(hold_async, name="hold", expose=True)
tasks.each_process(every=0.05)(lambda: note("tick"))


@tasks.task(expose=True)
def forks(count: int) -> list[int | None]:
    """Terminates each fork at once, which may be before it has run a line."""
    codes = []
    for _ in range(count):
        fork = multiprocessing.get_context("fork").Process(target=time.sleep, args=[60])
        fork.start()
        fork.terminate()
        fork.join(10)
        codes.append(fork.exitcode)
        if fork.exitcode is None:
            fork.kill()
            return codes
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.map(abs, [-1]) == [1]
    return codes


def app_with(set_handlers):
    @contextlib.asynccontextmanager
    async def lifespan(app):
        set_handlers()
        yield

    app = FastAPI(lifespan=lifespan)
    app.include_router(tasks.router())
    return app


def survive():
    signal.signal(signal.SIGINT, lambda *_: note("survived"))
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, note, "survived")


app, survivor = app_with(lambda: None), app_with(survive)


async def serve_like_hypercorn(port):
    """It hears the signal through the loop, and ends the lifespan once the streams have ended."""

    class Server(uvicorn.Server):
        capture_signals = contextlib.nullcontext

    server = Server(uvicorn.Config(app, port=port))
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, server.handle_exit, 0, None)
    await server.serve()


async def leave_late():
    """It leaves when the test says so, some time after the signal."""
    signal.signal(signal.SIGTERM, lambda *_: note("signal"))
    async with tasks:
        while not released("exit"):
            await asyncio.sleep(0.01)
