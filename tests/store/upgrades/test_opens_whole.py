"""A database that any release has used opens whole, and its unfinished work goes on."""

import contextlib
import json
import sqlite3
from pathlib import Path

import psycopg
import pytest

from longtasks.store.engine.migrate import HEAD

from ...support.waiting import reaches
from .application import create, everything

HERE = Path(__file__).parent
REVISIONS = sorted({HEAD, *(path.name[:4] for path in HERE.glob("*.sql"))})


def contains(new, old):
    """Later releases may show more fields."""
    if isinstance(old, dict):
        return all(key in new and contains(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(contains, new, old))
    return new == old


@pytest.mark.parametrize("revision", REVISIONS)
async def test_a_used_database_opens_whole(database_url, revision):
    kind = "sqlite" if database_url.startswith("sqlite") else "postgres"
    dump = (HERE / f"{revision}-{kind}.sql").read_text()
    if kind == "sqlite":
        with contextlib.closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as file:
            file.executescript(dump)
    else:
        with psycopg.connect(database_url) as connection:
            connection.execute(dump)
    expected = json.loads((HERE / f"{revision}-{kind}.json").read_text())
    old = list(expected["tasks"].values())
    assert len({task["status"] for task in old}) == (6 if revision == "0001" else 7)

    tasks, _, echo, long, *_ = create(database_url, holding=False)
    found = await everything(tasks)
    assert contains(found, expected), found

    def handle(**fields):
        return tasks.handle(next(task["id"] for task in old if contains(task, fields)))

    with (await handle(name="shout").result()).open("r") as text:
        assert text.read() == "ŽLUŤOUČKÝ"
    assert (await echo.options(key="order-7").enqueue({"nul": "\0"})).id == handle(title="Keyed").id
    running = handle(name="long", status="running")
    assert (await long.options(owner="u1").enqueue(1)).id == running.id
    if revision != "0001":
        await handle(title="To cancel").cancel()
    async with tasks:
        await reaches(running, "succeeded", result={"page": 7}, interruptions=1)
        await reaches(handle(name="parent"), "succeeded", result="all done", attempts=1)
        assert await (await tasks.jobs.run("yearly")).result() == 4
        if revision != "0001":
            await handle(title="To finish").send("size", 9)
            assert await handle(title="To finish").result() == [True, 9, None, "unread"]
            (undone,) = (await tasks.list(name="undo")).items
            assert await tasks.handle(undone.id).result() == "canceled"
