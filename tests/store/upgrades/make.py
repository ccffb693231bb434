"""Writes the dumps for a new schema revision: `python -m tests.store.upgrades.make`.

The dumps of a revision that has been released are never written again.
"""

import asyncio
import contextlib
import json
import re
import socket
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

from longtasks import File
from longtasks.store import pauses
from longtasks.store.engine.migrate import HEAD

from ...support.postgres import Cluster, binaries
from ...support.processes import ROOT
from ...support.waiting import eventually, reaches
from .application import FOREVER, create, everything


async def use(url, dump, kind):
    tasks, shout, echo, long, parent, order = create(url, holding=True)
    async with tasks:
        await (await shout.enqueue(File.of("žluťoučký".encode(), name="tiše.txt"))).result()
        await (await echo.options(key="order-7", title="Keyed").enqueue({"nul": "\0"})).result()
        await reaches(await echo.enqueue(0), "failed")
        await (await echo.options(delay=FOREVER).enqueue(2)).cancel()
        await echo.options(delay=FOREVER, priority=3).enqueue(3)
        await tasks.jobs.save("yearly", task="echo", args={"value": 4}, every="P50Y1D")
        await tasks.jobs.save(
            "nightly",
            task="echo",
            args={"value": 0},
            cron="30 2 * * *",
            timezone="Europe/Prague",
            paused=True,
        )
        await reaches(await tasks.jobs.run("yearly"), "succeeded")
        await reaches(await tasks.jobs.run("nightly"), "failed")
        running = await long.options(owner="u1").enqueue(1)
        await reaches(running, "running")
        waiting = await parent.options(owner="u1").enqueue()

        async def settled():
            task = await waiting.get()
            return task.children and task.children.succeeded and (await running.get()).progress

        await eventually(settled)
        for title in "To finish", "To cancel":
            handle = await order.options(owner="u1", title=title).enqueue()
            await handle.send("early", "unread")
            await reaches(handle, "waiting")
        await reaches(await echo.enqueue(5), "succeeded")
        await tasks._service.write(pauses.set_paused, "idle", True)
        texts = {"json": json.dumps(await everything(tasks), indent=1), "sql": dump()}
    for suffix, text in texts.items():
        text = text.replace(str(ROOT), "/app").replace(sys.base_prefix, "/usr")
        text = re.sub(r"(?<=')[0-9a-f]{64}(?=')", "0" * 64, text)  # the secret that signs links
        text = text.replace(f"'{socket.gethostname()}'", "'example'")
        Path(__file__).with_name(f"{HEAD}-{kind}.{suffix}").write_text(text + "\n")


def dump_sqlite(file):
    with contextlib.closing(sqlite3.connect(file)) as connection:
        return "\n".join(connection.iterdump())


def dump_postgres(url):
    command = [binaries() / "pg_dump", "--inserts", "--no-owner", "--no-privileges", url]
    lines = subprocess.check_output(command, text=True).splitlines()
    return "\n".join(line for line in lines if line and not line.startswith(("--", "\\", "SET ")))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Cluster() as cluster:
        file = Path(folder, "used.db")
        asyncio.run(use(f"sqlite:///{file}", lambda: dump_sqlite(file), "sqlite"))
        asyncio.run(use(cluster.url, lambda: dump_postgres(cluster.url), "postgres"))
