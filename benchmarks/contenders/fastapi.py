"""No queue at all: the routes of `web` with nothing behind them."""

from . import APP as APP

WORKER = None


async def connect(install=False):
    pass


async def enqueue(due):
    return "0" * 32


async def outcome(id):
    return 1
