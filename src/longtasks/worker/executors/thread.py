"""Running a `def` in a thread, apart from the server's pool so that slow tasks cannot starve it."""

import asyncio
import contextvars
import inspect
from concurrent.futures import Future

from ...model.endings import Exit
from ...plumbing import callables
from ...plumbing.threads import Threads
from ..host import Host
from . import around, calls, loop
from .calls import Injected
from .interface import Execution


class ThreadExecutor:
    def __init__(self, host: Host) -> None:
        self._host, self._threads = host, Threads()

    def start(self, execution: Execution, variables: contextvars.Context) -> None:
        if around.needs_a_loop(execution):
            loop.start(execution, variables, self._host, self._from_the_loop)
        else:
            self._threads.run(variables, execution.exited, self._call, execution, {})

    async def _from_the_loop(self, execution: Execution, injected: Injected) -> Exit:
        execution.interrupt = None  # a thread notices a stop only in its own calls to longtasks
        future: Future[Exit | BaseException] = Future()
        future.set_running_or_notify_cancel()
        variables = contextvars.copy_context()
        self._threads.run(variables, future.set_result, self._call, execution, injected)
        try:
            answer = await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            # The loop is closing, but the thread runs on. Its task must not be requeued meanwhile.
            future.add_done_callback(lambda done: execution.exited(done.result()))
            raise loop.HandedOver from None
        if isinstance(answer, BaseException):
            raise answer
        return answer

    def _call(self, execution: Execution, injected: Injected) -> Exit:
        execution.prepare()
        execution.awaiter = self._await
        with around.in_this_thread(execution):
            if callables.needs_a_loop(value := calls.call(execution, injected)):
                value = self._await(execution, value)
            return calls.returned(execution, value)

    def _await(self, execution: Execution, work: object) -> object:
        """Blocks this thread while the application's loop awaits what a call returned."""
        future: Future[object] = Future()

        async def finish() -> None:
            try:
                loop.cancel_on_stop(execution)
                value = await callables.finished(work)
            except BaseException as error:
                if inspect.iscoroutine(work):  # if it never began, Python would warn of that
                    work.close()
                execution.interrupt = None
                return future.set_exception(error)
            execution.interrupt = None
            future.set_result(value)

        self._host.spawn(finish, contextvars.copy_context())
        try:
            return future.result()
        except asyncio.CancelledError:  # a thread hears of a stop as `Stopped`
            execution.check()
            raise

    def close(self) -> None:
        self._threads.close()
