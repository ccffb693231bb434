"""A steady load with short retention: does anything keep growing?"""

import json
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from ..databases import sql
from ..trial import require
from .shared import MB, Client, memory, wait_for

RATE, CALLERS, SAMPLES = 1000, 10, 60


def _sizes(url):
    """Of the database and of its write-ahead log, in bytes."""
    if url.startswith("sqlite"):
        return [Path(url.removeprefix("sqlite:///") + end).stat().st_size for end in ("", "-wal")]
    wal = "SELECT CAST(sum(size) AS bigint) FROM pg_ls_waldir()"
    return sql(url, f"SELECT pg_database_size(current_database()), ({wal})")[0]


def _sleep_until(moment):
    time.sleep(max(moment - time.monotonic(), 0))


async def soak(trial):
    seconds = trial.size(600, quick=6)
    server = trial.server(concurrency=100, retention=trial.size(10, quick=1))
    began, series = time.monotonic(), defaultdict(list)

    def call(first):
        client, sent = Client(server.port), 0
        for number in range(first, seconds * RATE, CALLERS):
            _sleep_until(began + number / RATE)
            if time.monotonic() > began + seconds:  # too slow: the rate will show it
                break
            client.expect(202, "POST", "/tasks/noop")
            sent += 1
        return sent

    with ThreadPoolExecutor(CALLERS) as pool:
        callers = pool.map(call, range(CALLERS))
        for number in range(1, SAMPLES + 1):
            _sleep_until(began + seconds * number / SAMPLES)
            database, wal = _sizes(trial.url)
            series["memory, MB"].append(memory(server))
            series["open files"].append(psutil.Process(server.pid).num_fds())
            series["database, MB"].append(database / MB)
            series["WAL, MB"].append(wal / MB)
        sent = sum(callers)

    def all_succeeded():
        stats = json.loads(Client(server.port).expect(200, "GET", "/ops/stats", admin=True))
        require(not stats["counts"]["failed"], "Some tasks failed.")
        return sum(minute["succeeded"] for minute in stats["throughput"]) == sent

    await wait_for(all_succeeded, f"{sent} tasks to succeed", 0.2)
    figures, third = {"tasks/s": sent / seconds}, SAMPLES // 3
    for name, values in series.items():
        figures[f"{name}, peak of the middle third"] = max(values[third:-third])
        figures[f"{name}, peak of the last third"] = max(values[-third:])
        figures[f"samples of {name}"] = values
    return figures
