"""Waiting for a condition. The limit is only there to turn a hang into a failure."""

import asyncio
import inspect
import time

LIMIT = 45


def until(condition, limit=LIMIT):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + limit
    while not (value := condition()):
        assert time.monotonic() < deadline, f"never came true; last value: {value!r}"
        time.sleep(0.01)
    return value


async def eventually(condition, limit=LIMIT):
    """`until` for async tests. The condition may return an awaitable."""
    deadline = time.monotonic() + limit
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < deadline, f"never came true; last value: {value!r}"
        await asyncio.sleep(0.005)


async def reaches(handle, status, **fields):
    """The task, once it has the status and the given field values."""

    async def check():
        task = await handle.get()
        matches = task.status == status and all(getattr(task, k) == v for k, v in fields.items())
        assert matches or not task.finished_at, f"ended as {task!r}"
        return matches and task

    return await eventually(check)
