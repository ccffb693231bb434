"""From the call that enqueues a task to its first line, on an idle worker."""

import asyncio
import contextlib
import random
import time

from .. import journal
from .shared import completed, lateness, percentile, starts

WARMING = 3


async def pickup(trial, same_process=False):
    contender, count = trial.contender, WARMING + trial.size(40, quick=5)
    async with contextlib.AsyncExitStack() as stack:
        if same_process:
            await stack.enter_async_context(contender.application.tasks)
        else:
            await contender.enqueue(0)  # so that only one of the two creates the tables
            trial.worker()
        for sent in range(1, count + 1):
            await contender.enqueue(time.time())
            # Uneven, so that the calls do not fall in step with a worker that polls.
            await asyncio.sleep(random.uniform(0.02, 0.05))
            await starts(sent)
        await completed(contender, count)
    return {"p50, ms": percentile(lateness(journal.read("start")[WARMING:]), 0.5)}
