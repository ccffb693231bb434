"""What waiting tasks cost a worker, and how soon a signal wakes one."""

import asyncio
import contextlib
import random
import time
from collections import defaultdict
from statistics import median

from .. import journal
from ..application import noop, receiver, sleeper, stepper, tasks
from ..databases import beside, sql
from ..trial import require
from .shared import PATIENCE, marked, memory_samples, percentile, starts, wait_for
from .stock import Stock

REPEATS = 3
MODELS = 100
WARMING = 3


async def _until_waiting(contender, count):
    await wait_for(lambda: contender.count("status = 'waiting'") == count, f"{count} tasks to wait")


async def _wake(handle):
    """Milliseconds from the call that sends a signal to the line after the task's wait."""
    await handle.send("go", sent := time.time())
    # Left alone meanwhile, since asking for its result would slow it.
    await asyncio.sleep(random.uniform(0.03, 0.06))
    value, resumed = await handle.result(timeout=PATIENCE)
    require(value == sent, f"The task received {value}, and was sent {sent}.")
    return (resumed - sent) * 1000


async def signal(trial, same_process=False):
    handles = await receiver.enqueue_many([{"days": 1}] * (WARMING + trial.size(60, quick=5)))
    async with contextlib.AsyncExitStack() as stack:
        if same_process:
            await stack.enter_async_context(tasks)
        else:
            trial.worker()
        await _until_waiting(trial.contender, len(handles))
        times = [await _wake(handle) for handle in handles][WARMING:]
    return {"p50, ms": percentile(times, 0.5), "p90, ms": percentile(times, 0.9)}


async def _seed(trial, url):
    """Real tasks that wait. Returns one of those that wait for a signal."""
    tasks.configure(database_url=url)
    arguments = [{"days": days + 1} for days in range(MODELS // 2)]
    await sleeper.enqueue_many(arguments)
    handles = await receiver.enqueue_many(arguments)
    async with tasks:
        await _until_waiting(trial.contender, MODELS)
    tasks.configure()  # closes the database, so that the copying has it to itself
    return handles[0].id


async def _drain(trial, url):
    """The figures of a new worker that runs no-op tasks, and then tasks of ten steps."""
    plain, stepped = trial.size(10_000), trial.size(500)
    journal.clear()
    tasks.configure(database_url=url)
    await noop.enqueue_many({"due": due} for due in marked(plain))
    worker = trial.worker(database_url=url)
    with memory_samples(worker) as samples:
        first, last = await starts(2)
        began = time.perf_counter()
        handles = await stepper.enqueue_many([{"count": 10}] * stepped)
        await handles[-1].result(timeout=PATIENCE)
        seconds = time.perf_counter() - began
        results = {await handle.result(timeout=PATIENCE) for handle in handles}
    worker.terminate()
    # The first condition lets it use an index.
    left = trial.contender.count("name <> '' AND name = 'noop' AND status <> 'succeeded'")
    require(not left, f"{left} of {plain} no-op tasks did not succeed.")
    require(results == {sum(range(10))}, f"Tasks of ten steps returned {results}.")
    return {
        "no-op task{}, µs": (last["at"] - first["at"]) * 1e6 / plain,
        "task of 10 steps{}, µs": seconds * 1e6 / stepped,
        "memory{}, MB": max(samples),
    }


async def crowd(trial, count=None):
    count, figures = count or trial.size(1_000_000, quick=10_000), defaultdict(list)
    model = await _seed(trial, trial.url)
    stock = Stock(trial.url)
    stock.grow(count // MODELS - 1)
    stock.settle()
    count = (stock.size + 1) * MODELS
    with beside(trial.url) as empty:
        for _ in range(REPEATS):
            for url, side in (empty, ", none waiting"), (trial.url, ""):
                for name, value in (await _drain(trial, url)).items():
                    figures[name.format(side)].append(value)
    found = trial.contender.count("status = 'waiting' AND claims = 1")
    require(found == count, f"{found} of {count} tasks still wait, and have never woken.")
    ((found,),) = sql(trial.url, "SELECT count(*) FROM longtasks_steps WHERE status = 'waiting'")
    require(found == count, f"{count} tasks wait, in {found} steps.")
    async with tasks:  # this also shows that a copy is as good as the real thing
        woken = [await _wake(tasks.handle(id)) for id in {stock.any_id(model) for _ in range(20)}]
    added = median(figures["memory, MB"]) - median(figures["memory, none waiting, MB"])
    figures |= {"added memory, MB": added, "signal p50, ms": median(woken)}
    return {"waiting tasks": count, **figures}
