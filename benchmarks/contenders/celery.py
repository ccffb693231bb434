"""Celery on Redis: two prefork children, prefetch 64. Its calls block the caller's loop, which
is quicker than handing them to threads."""

import json

from celery import Celery
from redis import Redis

from .. import journal
from . import APP as APP
from . import URL

WORKER = ["-m", "celery", "--quiet", "--app", __name__, "worker", "--concurrency", "2"]
WORKER += ["--prefetch-multiplier", "64", "--without-gossip", "--without-mingle"]
WORKER += ["--without-heartbeat"]

# The results have a database to themselves, so that its size is their count.
broker, results = Redis.from_url(f"{URL}/0"), Redis.from_url(f"{URL}/1")
app = Celery(broker=f"{URL}/0", backend=f"{URL}/1")
noop = app.task(journal.no_op)


async def connect(install=False):
    pass


async def enqueue(due):
    return noop.delay(due).id


async def outcome(id):
    return app.backend.get_task_meta(id, cache=False)["result"]


async def caught_up(count):
    return results.dbsize() >= count


async def succeeded():
    return sum(json.loads(meta)["result"] == 1 for meta in results.mget(results.keys()))


async def waiting():
    return broker.llen("celery")
