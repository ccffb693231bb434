"""The application's side of a worker: its event loop, its dependency overrides and its hooks."""

import asyncio
import contextlib
import contextvars
import inspect
import logging
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from ..errors import LongTasksError
from ..model.names import WEBHOOK
from ..model.records import TaskRow
from ..model.states import Status
from ..model.views import as_task
from ..plumbing.bridge import Mailbox
from ..plumbing.threads import Threads
from ..plumbing.variables import unshare
from ..tasks import operations
from ..tasks.attempt_state import AttemptState
from ..tasks.service import Service
from .incidents import Incident

log = logging.getLogger("longtasks.worker")
_MOST_AFTERWARDS = 32  # threads for the hooks of tasks that have ended, which nothing else bounds


class Host:
    def __init__(self, service: Service, app: object) -> None:
        self._service = service
        self.app = app
        self.mailbox = Mailbox(asyncio.get_running_loop())
        self.thread = threading.get_ident()
        self._tasks: set[asyncio.Task[None]] = set()
        self.on_the_loop: set[AttemptState] = set()  # each holds its asyncio task
        self.hooks_pending: set[object] = set()
        self.threads = Threads()
        self._afterwards = asyncio.Semaphore(_MOST_AFTERWARDS)

    async def call_safely(
        self, function: Callable[..., object], *args: object, afterwards: bool = False
    ) -> None:
        """Calls a hook or a timer, in a thread if it is a `def`. What it raises is logged."""
        value: object
        try:
            if inspect.iscoroutinefunction(function):
                value = function(*args)
            else:
                async with self._afterwards if afterwards else contextlib.nullcontext():
                    value = await self.threads.call(lambda: function(*args))
            if inspect.isawaitable(value):
                await value
        except (Exception, SystemExit):
            log.exception("%s raised an exception.", getattr(function, "__qualname__", function))

    def spawn(
        self, function: Callable[[], Coroutine[Any, Any, None]], variables: contextvars.Context
    ) -> None:
        """Starts a coroutine on the application's loop, from any thread."""
        self.mailbox.post(self._spawn, function, variables)

    def _spawn(
        self, function: Callable[[], Coroutine[Any, Any, None]], variables: contextvars.Context
    ) -> None:
        task = self.mailbox.loop.create_task(function(), context=variables)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def uses(self, loop: asyncio.AbstractEventLoop | None) -> bool:
        """Whether a task's code or a hook is running on this loop."""
        tasks = [*self._tasks, *(attempt.task for attempt in list(self.on_the_loop))]
        return any(task and task.get_loop() is loop for task in tasks)

    async def task_started(self, task_id: str) -> None:
        try:
            await self._run_hooks(
                "started", await operations.get(self._service, task_id, whole=True)
            )
        except LongTasksError:
            log.exception("The started hooks of task %s did not run.", task_id)

    def task_finished(self, row: TaskRow, variables: contextvars.Context) -> None:
        self._see_through(lambda: self._run_hooks("finished", row), variables)

    def task_interrupted(self, row: TaskRow, variables: contextvars.Context) -> None:
        """For good: it does not run again."""
        if row.status != Status.CANCELED:
            self._see_through(
                lambda: self.call_safely(Incident.of_interrupted(row).tell, afterwards=True),
                variables,
            )

    def _see_through(
        self, function: Callable[[], Awaitable[None]], variables: contextvars.Context
    ) -> None:
        """A shutdown waits for it, and so does the test kit."""

        async def run() -> None:
            try:
                unshare()
                await function()
            finally:
                self.hooks_pending.discard(run)

        self.hooks_pending.add(run)
        self.spawn(run, variables)

    async def _run_hooks(self, event: str, row: TaskRow) -> None:
        for hook in self._service.hooks[event] if row.name != WEBHOOK else ():
            await self.call_safely(hook, as_task(row), afterwards=event == "finished")
