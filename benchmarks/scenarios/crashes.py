"""What follows a `kill -9`."""

import time
from collections import Counter

from .. import journal
from ..application import endless, parent
from ..databases import sql
from ..trial import require
from .shared import starts, wait_for


async def recovery(trial):
    handle = await endless.enqueue()
    settings = {"lease": 2} if trial.quick else {}
    server = trial.server(**settings)
    await starts(1)
    killed = time.time()
    server.kill()
    trial.server(**settings)
    again = (await starts(2))[1]["at"]
    task = await handle.get()
    require(task.interruptions == 1, f"The task shows {task.interruptions} interruptions.")
    return {"running again, s": again - killed}


async def children(trial):
    count = trial.size(50_000)
    handle = await parent.enqueue(count)
    # A short lease, because the wait for it is another scenario's subject.
    server = trial.server(concurrency=100, lease=3)
    began = time.time()

    async def halfway():
        task = await handle.get()
        return task.finished_at or (task.children and task.children.succeeded >= count // 2)

    await wait_for(halfway, "half of the children")
    server.kill()
    require(not (await handle.get()).finished_at, "The parent finished before it was killed.")
    finished = sql(trial.url, "SELECT id FROM longtasks_tasks WHERE status = 'succeeded'")
    trial.server(concurrency=100, lease=3)
    result = await handle.result(timeout=300)
    seconds = time.time() - began
    require(result == sum(range(count)), f"The parent's result is wrong: {result}.")
    entries = journal.read("child")
    require(len({e["number"] for e in entries}) == count, "Some children never ran.")
    runs = Counter(entry["id"] for entry in entries)
    return {
        "start to result, s": seconds,
        "finished at the kill": len(finished),
        "created twice": trial.contender.count("name = 'child'") - count,
        "finished and run twice": sum(runs[id] > 1 for (id,) in finished),
    }
