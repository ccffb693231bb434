"""Mistakes in declaring and enqueueing get a message that names the remedy; and the types."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest
from fastapi import Depends, Header, Request, UploadFile

import longtasks
from longtasks import ConfigError, Context, InvalidInput, Limit, LongTasks, TooLarge

from ..conftest import sqlite_only
from ..support.processes import ROOT


async def plain(n: int = 0) -> None: ...
async def variadic(*numbers: int) -> None: ...
async def late_context(n: int, ctx: Context) -> None: ...
async def not_json(lock: asyncio.Lock) -> None: ...
async def undefined(n: "Later") -> None: ...  # noqa: F821
def needs_request(request: Request): ...
def needs_header(token: str = Header()): ...
async def with_request(value=Depends(needs_request)) -> None: ...
async def with_header(value=Depends(needs_header)) -> None: ...
async def bare_context(ctx) -> None: ...
async def upload(file: UploadFile) -> None: ...
def generator():
    yield


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (plain, {"retires": 1}, "retires.*Did you mean 'retries'"),
        (plain, {"timeout": "soon"}, "timeout: 'soon' is not a duration"),
        (plain, {"timeout": 0}, "timeout.*greater than 0"),
        (plain, {"retries": -1}, "retries"),
        (plain, {"name": "a/b"}, "'a/b' is not a name"),
        (plain, {"name": "taken"}, "already a task type 'taken'"),
        (plain, {"expose": "yes"}, r"Depends\(check\)"),
        (plain, {"executor": "thread"}, "does not fit the function"),
        (plain, {"limit": 0}, "whole number from 1"),
        (plain, {"limit": Limit(1, per="m")}, "per 'm', which is not one of its arguments"),
        (plain, {"limit": Limit(2, name="gpu")}, "share the limit 'gpu'"),
        (lambda: None, {"name": "inner", "executor": "process"}, "top level"),
        (variadic, {}, r"\*numbers"),
        (late_context, {}, "Context must come first"),
        (not_json, {}, "turn into JSON"),
        (undefined, {}, "Later"),
        (with_request, {}, "needs_request needs a request"),
        (with_header, {}, "needs_header needs a request"),
        (bare_context, {}, "ctx: Context"),
        (upload, {}, "Use longtasks.File"),
        (generator, {}, r"ctx\.emit"),
        ("name", {}, "Pass options by name"),
    ],
)
def test_a_bad_task_type(function, options, message):
    tasks = LongTasks()
    tasks.task(plain, name="taken", limit=Limit(4, name="gpu"))
    with pytest.raises(ConfigError, match=message):
        tasks.task(function, **options)


@sqlite_only
@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, {"n": "many"}, "n: .*integer.*'many'"),
        ({}, {"nn": 1}, "nn: unknown name. Did you mean 'n'"),
        ({"dealy": 1}, {}, "Did you mean 'delay'"),
        ({"run_at": "2027-01-01T09:00"}, {}, "has no offset"),
        ({"run_at": "2027-01-01T09:00Z", "delay": 1}, {}, "Keep one"),
        ({"priority": 2**31}, {}, "priority"),
        ({"owner": "a\0b"}, {}, "NUL"),
        ({"title": "\ud800"}, {}, "title"),
        ({"parent": "an id"}, {}, "Context"),
    ],
)
async def test_a_bad_enqueue_stores_nothing(tasks, options, arguments, message):
    with pytest.raises(InvalidInput, match=message):
        await tasks.task(plain).options(**options).enqueue_many([{}, arguments])
    assert (await tasks.list()).items == []


@sqlite_only
async def test_arguments_past_the_limit(tasks):
    @tasks.task
    async def store(text: str) -> None: ...

    with pytest.raises(TooLarge, match="max_args_size"):
        await store.enqueue("é" * 2**19)


def test_the_public_names():
    assert set(longtasks.__all__) == {
        *("LongTasks", "Context", "File", "Limit", "Rate", "Retry", "Stopped", "testing"),
        *("Handle", "Job", "Page", "Run", "Step", "Task", "TaskType", "Wait", "include_name"),
        "argument",
        *("LongTasksError", "BacklogFull", "ConfigError", "Conflict", "InvalidInput", "NotFound"),
        *("TaskCanceled", "TaskError", "TaskFailed", "TooLarge", "Unavailable"),
    }
    assert all(hasattr(longtasks, name) for name in longtasks.__all__)


TYPED = """
from typing import assert_type
from longtasks import Context, LongTasks

tasks = LongTasks()

@tasks.task(expose=True)
async def search(ctx: Context, origin: str) -> list[int]:
    return []

@tasks.task
def add(a: int, b: int = 1) -> int:
    return a + b

@tasks.job(every="1m", retries=2)
def tidy(ctx: Context) -> None: ...

async def main(ctx: Context) -> None:
    assert_type(await (await search.options(delay=1).enqueue(origin="PRG")).result(), list[int])
    assert_type(add.enqueue_sync(1).result_sync(), int)
    assert_type(await search(ctx, "PRG"), list[int])
    assert_type(add(1), int)
    await tidy.enqueue()
    await search.enqueue(origin=1)  # wrong
    await search.options(owner="u").enqueue(orign="PRG")  # wrong
    add.enqueue_sync()  # wrong
    add.options(dealy=1)  # wrong
    tasks.task(retries="2")  # wrong

async def steps(ctx: Context) -> None:
    assert_type(await ctx.step("a", search, "PRG"), list[int])
    assert_type(await ctx.step("b", add.options(delay=1), 1), int)
    assert_type(await ctx.step("c", len, "text"), int)
    assert_type(await ctx.step("d", main, ctx), None)
    assert_type(await ctx.ask("e", int, prompt="How many?"), int)
    assert_type(ctx.receive_sync("f", str), str)
    assert_type(await ctx.wait([await add.enqueue(1)]), list[int])
    await ctx.step("g", add, "one")  # wrong
"""


@pytest.mark.timeout(300)
def test_a_type_checker_catches_wrong_arguments():
    Path("typed.py").write_text(TYPED)
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--strict",
        "--cache-dir",
        ROOT / ".mypy_cache/typed",
        "typed.py",
    ]
    report = subprocess.run(command, capture_output=True, text=True).stdout
    flagged = {int(line.split(":")[1]) for line in report.splitlines() if ": error:" in line}
    wrong = {n for n, line in enumerate(TYPED.splitlines(), 1) if line.endswith("# wrong")}
    assert flagged == wrong, report
