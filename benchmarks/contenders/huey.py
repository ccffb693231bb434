"""Huey on SQLite, at its defaults: one thread is its fastest. Its calls block the caller's loop,
which is quicker than handing them to threads."""

from huey import SqliteHuey

from .. import journal
from . import APP as APP
from . import URL

WORKER = ["-m", "huey.bin.huey_consumer", f"{__name__}.huey", "--quiet"]

huey = SqliteHuey(filename=URL.removeprefix("sqlite:///"))
noop = huey.task()(journal.no_op)


async def connect(install=False):
    pass


async def enqueue(due):
    return noop(due).id


async def outcome(id):
    return huey.result(id, preserve=True)


async def caught_up(count):
    return not huey.pending(limit=1) and huey.result_count() >= count


async def succeeded():
    return sum(huey.serializer.deserialize(value) == 1 for value in huey.all_results().values())


async def waiting():
    return huey.pending_count()
