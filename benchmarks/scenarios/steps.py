"""How fast steps are stored, and how the time grows with steps and with children."""

import asyncio
import time
from collections import defaultdict

from ..application import gatherer
from ..trial import require
from .shared import PATIENCE

REPEATS = 3


async def _time_steps(contender, tasks, steps):
    """Seconds from the first call that starts a task until the caller has every result."""

    async def run():
        handle = await contender.start_steps(steps)
        return handle, await contender.result(handle)

    began = time.perf_counter()
    ended = await asyncio.wait_for(asyncio.gather(*(run() for _ in range(tasks))), PATIENCE)
    seconds, numbers = time.perf_counter() - began, list(range(steps))
    for handle, result in ended:
        require(result == sum(numbers), f"A task of {steps} steps returned {result}.")
        stored = await contender.stored_steps(handle)
        require(stored == numbers, f"A task of {steps} steps stored {len(stored)}: {stored[:20]}")
    return seconds


async def speed(trial):
    shapes = {"1 task of 1,000": (1, trial.size(1000)), "100 tasks of 10": (trial.size(100), 10)}
    async with trial.contender.running():
        await _time_steps(trial.contender, trial.size(100), 2)  # opens connections and threads
        return {
            f"{name}, steps/s": tasks * steps / await _time_steps(trial.contender, tasks, steps)
            for name, (tasks, steps) in shapes.items()
        }


async def _time_children(count):
    began = time.perf_counter()
    handle = await gatherer.enqueue(count)
    result = await handle.result(timeout=PATIENCE)
    seconds = time.perf_counter() - began
    require(result == count, f"The results of {count} children add up to {result}.")
    return seconds


async def growth(trial):
    contender, figures, children = trial.contender, defaultdict(list), 10
    async with contender.running():
        await _time_steps(contender, 1, 10)
        await _time_children(children)
        for _ in range(REPEATS):
            for size in 1000, 10_000:
                seconds = await _time_steps(contender, 1, trial.size(size))
                figures[f"{size:,} steps, ms"].append(seconds * 1000)
            for size in 500, 5000:
                seconds = await _time_children(trial.size(size))
                figures[f"{size:,} children, ms"].append(seconds * 1000)
                children += trial.size(size)
    found = await contender.succeeded()
    require(found == children, f"{found} children succeeded, where {children} should have.")
    return figures
