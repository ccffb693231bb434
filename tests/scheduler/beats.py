"""An application for real processes. Each run notes its due time in a file, outside the queue."""

import os
from pathlib import Path

from longtasks import Context, LongTasks

tasks = LongTasks()


@tasks.task
async def beat(ctx: Context) -> None:
    with open("beats.log", "a") as log:
        log.write(f"{ctx.scheduled_for.timestamp()} {ctx.id} {os.getpid()}\n")


def beats():
    """The due time, task and process of each start."""
    lines = Path("beats.log").read_text().splitlines() if Path("beats.log").exists() else []
    return [(float(due), task, int(pid)) for due, task, pid in map(str.split, lines)]
