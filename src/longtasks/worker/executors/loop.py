"""Running an `async def` on the application's event loop."""

import asyncio
import contextvars
import functools

from ..host import Host
from . import calls
from .calls import Body
from .interface import Execution


class HandedOver(BaseException):
    """Something else will tell the execution of its exit."""


def cancel_on_stop(execution: Execution, loop: asyncio.AbstractEventLoop | None = None) -> None:
    """Makes a stop cancel the asyncio task that calls this. To find its loop is a system call."""
    task = execution.task = asyncio.current_task(loop)
    assert task
    task.set_name(execution.definition.label)
    execution.interrupt = functools.partial(_cancel_soon, execution, task)
    execution.check()


def _cancel_soon(execution: Execution, task: asyncio.Task[object]) -> None:
    def cancel() -> None:
        if execution.interrupt:  # the code may have returned meanwhile
            task.cancel()

    task.get_loop().call_soon_threadsafe(cancel)


def start(execution: Execution, variables: contextvars.Context, host: Host, body: Body) -> None:
    """Awaits `body` on the application's loop, inside the task's dependencies. From any thread."""
    host.mailbox.post(_begin, execution, variables, host, body)


def _begin(execution: Execution, variables: contextvars.Context, host: Host, body: Body) -> None:
    loop = host.mailbox.loop
    loop.create_task(_run(execution, host, body, loop), context=variables)


async def _run(
    execution: Execution, host: Host, body: Body, loop: asyncio.AbstractEventLoop
) -> None:
    # A loop holds its tasks only weakly. `Host.spawn` would cost a callback for each attempt.
    host.on_the_loop.add(execution)
    try:
        execution.prepare()
        cancel_on_stop(execution, loop)
        if execution.definition.signature.dependencies or execution.around:
            exit = await calls.with_dependencies(execution, host.app, body)
        else:
            exit = await body(execution, {})
    except HandedOver:
        pass
    except BaseException as error:  # even SystemExit, which would end the loop
        execution.exited(error)
    else:
        execution.exited(exit)
    finally:
        host.on_the_loop.discard(execution)


class LoopExecutor:
    def __init__(self, host: Host) -> None:
        self._host = host

    def start(self, execution: Execution, variables: contextvars.Context) -> None:
        start(execution, variables, self._host, calls.on_this_loop)

    def close(self) -> None:
        pass
