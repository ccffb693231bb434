"""PgQueuer on PostgreSQL: batches of 50, concurrency 100. It stores no result."""

import asyncpg
import uvloop
from pgqueuer import AsyncpgDriver, Queries, QueueManager

from .. import journal
from . import APP as APP
from . import URL

WORKER = ["-m", __name__]

pool = queries = None


async def _keep(connection):
    """The pool's stock reset costs a round trip after each call."""


async def connect(install=False):
    global pool, queries
    pool = await asyncpg.create_pool(URL, min_size=4, max_size=4, reset=_keep)
    queries = Queries.from_asyncpg_pool(pool)
    if install:
        await queries.install()


async def enqueue(due):
    return (await queries.enqueue("noop", str(due).encode()))[0]


async def enqueue_many(dues):
    payloads = [str(due).encode() for due in dues]
    return await queries.enqueue(["noop"] * len(dues), payloads, [0] * len(dues))


async def outcome(id):
    return any(status == "successful" for _, status in await queries.job_status([int(id)]))


async def caught_up(count):
    return not await pool.fetchval("SELECT EXISTS (SELECT 1 FROM pgqueuer)")


async def succeeded():
    return await pool.fetchval("SELECT count(*) FROM pgqueuer_log WHERE status = 'successful'")


async def waiting():
    return await pool.fetchval("SELECT count(*) FROM pgqueuer WHERE status = 'queued'")


async def _work():
    manager = QueueManager(Queries(AsyncpgDriver(await asyncpg.connect(URL))))

    @manager.entrypoint("noop")
    async def noop(job):
        journal.no_op(float(job.payload))

    await manager.run(batch_size=50, max_concurrent_tasks=100)


if __name__ == "__main__":
    uvloop.run(_work())
