"""How late delayed tasks, retries and jobs start."""

import asyncio
import time
from datetime import UTC, datetime

from ..application import fails_once, noop, tasks
from ..trial import require
from .shared import idle_cpu, lateness, percentile, starts, with_callers

GAP = 0.017  # seconds between due times: out of step with any round polling interval


def _spread(count, wait, gap):
    first = time.time() + wait
    return [datetime.fromtimestamp(first + number * gap, UTC) for number in range(count)]


async def delays(trial):
    trial.server()
    count = trial.size(100)
    await noop.enqueue()  # opens the database, which must not count as lateness
    for _ in range(count):
        due = time.time() + 0.5
        await noop.options(run_at=datetime.fromtimestamp(due, UTC)).enqueue(due=due)
        await asyncio.sleep(GAP)
    delayed = lateness(await starts(count))

    handles, retried = [], []
    for _ in range(count):
        handles.append(await fails_once.enqueue())
        await asyncio.sleep(GAP)
    await asyncio.sleep(0.2)
    for handle in handles:
        started = await handle.result(timeout=60)
        retried.append((started - (await handle.get()).run_at.timestamp()) * 1000)
    require(min(delayed + retried) > -1, "A task started before its time.")
    return {
        f"{kind} p{share}, ms": percentile(values, share / 100)
        for kind, values in (("delayed", delayed), ("retry", retried))
        for share in (50, 99)
    }


async def jobs(trial):
    async def save(due):
        await tasks.jobs.save(f"job-{due.timestamp()}", task="job_run", every="1d", start_at=due)

    began = time.time()
    await with_callers(64, save, _spread(trial.size(10_000), wait=3600, gap=8))
    wait = 1.5 + (time.time() - began) / 10  # ample for saving a fiftieth as many
    server = trial.server()
    await asyncio.sleep(trial.size(5, quick=1))  # a new process first checks every due time
    cpu = await idle_cpu(trial, server)
    soon = _spread(trial.size(200), wait, GAP)
    await with_callers(64, save, soon)
    require(time.time() < soon[0].timestamp(), "Saving jobs took until they were due.")
    late = lateness(await starts(len(soon)))
    require(len(late) == len(soon), f"{len(soon)} jobs were due, but {len(late)} ran.")
    return {
        "idle CPU, %": cpu,
        "late p50, ms": percentile(late, 0.5),
        "late p99, ms": percentile(late, 0.99),
    }
