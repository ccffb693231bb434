"""SAQ on Redis, at concurrency 100."""

import uvloop
from saq import Queue, Status, Worker

from .. import journal
from . import APP as APP
from . import URL

WORKER = ["-m", __name__]

queue = Queue.from_url(URL)


async def noop(ctx, *, due):
    return journal.no_op(due)


async def connect(install=False):
    await queue.connect()
    if install:  # or the sweep at the worker's start aborts tasks that it has only just taken
        await queue.sweep(lock=600)


async def enqueue(due):
    return (await queue.enqueue("noop", due=due)).key


async def outcome(id):
    return (await queue.job(id)).result


async def caught_up(count):
    return not await queue.count("incomplete")


async def succeeded():
    return sum([job.result async for job in queue.iter_jobs([Status.COMPLETE], batch_size=1000)])


async def waiting():
    return await queue.count("queued")


if __name__ == "__main__":
    uvloop.run(Worker(queue, [noop], concurrency=100).start())
