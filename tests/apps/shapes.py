"""Every kind of callable, each declared for the worker's own process and for a child."""

import asyncio
import contextvars
import functools
import os
from pathlib import Path

import anyio
from fastapi import Depends
from sqlalchemy import text
from sqlalchemy.ext.asyncio import create_async_engine

from longtasks import Context, LongTasks

from .work import hold_async, note, released

tasks = LongTasks()


def plain(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def asynchronous(function):
    @functools.wraps(function)
    async def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def blocking(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return asyncio.run(function(*args, **kwargs))

    return wrapper


def adding_one(function):
    @functools.wraps(function)
    def wrapper(n):
        return function(n) + 1

    return wrapper


def times(n: int, factor: int = 2) -> int:
    return n * factor


async def times_async(n: int, factor: int = 2) -> int:
    await asyncio.sleep(0)
    return n * factor


def counting(n: int):
    yield from range(n)


async def counting_async(n: int):
    for number in range(n):
        yield number


@functools.lru_cache
def cached(n: int) -> int:
    return n * 2


class Multiplier:
    def __init__(self, factor):
        self.factor = factor
        self.options = self.enqueue = "its own"

    def __call__(self, n: int) -> int:
        return n * self.factor

    @plain
    async def method(self, n: int) -> int:
        return n * self.factor

    @staticmethod
    def static(n: int) -> int:
        return n * 2

    @classmethod
    def of_class(cls, n: int) -> int:
        return cls(6)(n)


class AsyncMultiplier(Multiplier):
    async def __call__(self, n: int) -> int:
        return n * self.factor


# Each callable, and its result for n=3.
SHAPES = {
    "plain_around_async": (plain(times_async), 6),
    "async_around_plain": (asynchronous(times), 6),
    "async_that_does_not_await": (asynchronous(times_async), 6),
    "stacked": (plain(asynchronous(plain(times_async))), 6),
    "runs_its_own_loop": (blocking(times_async), 6),
    "decorated_under_another_name": (adding_one(times), 7),
    "wrapped_generator": (plain(counting), [0, 1, 2]),
    "wrapped_async_generator": (plain(counting_async), [0, 1, 2]),
    "partial": (functools.partial(times, factor=5), 15),
    "async_partial": (functools.partial(times_async, factor=5), 15),
    "lambda": (lambda n: n + 1, 4),
    "lambda_that_returns_a_coroutine": (lambda n: times_async(n), 6),
    "object": (Multiplier(4), 12),
    "async_object": (AsyncMultiplier(4), 12),
    "bound_method": (Multiplier(7).method, 21),
    "static_method": (Multiplier.static, 6),
    "static_method_object": (vars(Multiplier)["static"], 6),
    "class_method": (Multiplier.of_class, 18),
    "cached": (cached, 6),
    "task_type": (tasks.task(times_async), 6),
}


def declare(name, function):
    return {
        "worker": tasks.task(function, name=name),
        "child": tasks.task(function, name=f"{name}_in_child", executor="process"),
    }


declared = {name: declare(name, function) for name, (function, _) in SHAPES.items()}
hold = tasks.task(plain(hold_async), name="hold")

tenant = contextvars.ContextVar("tenant", default="nobody")


async def as_tenant():
    token = tenant.set("acme")
    with anyio.CancelScope():  # it must be left by the asyncio task that entered it
        try:
            yield
            note("commit")
        except OSError:
            note("rollback")
            raise
    tenant.reset(token)


def whose(ctx: Context, fail_first: bool = False, _=Depends(as_tenant)) -> str:
    note("work")
    if fail_first and ctx.attempt == 1:
        raise OSError
    return tenant.get()


async def slow_to_close():
    yield
    note("closing")
    while not released("closing"):
        await asyncio.sleep(0.01)
    note("closed")


def closes_slowly(_=Depends(slow_to_close)) -> None: ...


def in_each_executor(function):
    name, coroutine = function.__name__, asynchronous(function)
    return {
        "async": tasks.task(coroutine, name=f"{name}_async"),
        "thread": tasks.task(function, name=f"{name}_thread"),
        "process": tasks.task(function, name=f"{name}_process", executor="process"),
        "async_process": tasks.task(coroutine, name=f"{name}_async_process", executor="process"),
    }


tenants, slow_closers = in_each_executor(whose), in_each_executor(closes_slowly)


@functools.cache
def engine_for(url):
    return create_async_engine(url.replace("postgresql:", "postgresql+asyncpg:"))


@tasks.task(executor="process")
async def query(url: str) -> tuple[int, int]:
    async with engine_for(url).connect() as connection:
        return os.getpid(), await connection.scalar(text("SELECT pg_backend_pid()"))


left_behind = set()


@tasks.task(executor="process")
async def leave_a_coroutine() -> int:
    async def linger():
        try:
            await asyncio.Event().wait()
        finally:
            Path("canceled").touch()

    left_behind.add(asyncio.create_task(linger()))
    await asyncio.sleep(0)
    return len(left_behind)
