"""Testing an application's tasks: the real engine, a temporary database, and a clock to step."""

import asyncio
import contextlib
import functools
import json
import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from .app import LongTasks
from .bridge import LoopThread, Mailbox, run_blocking
from .context import AttemptState, Context
from .durations import Duration, seconds
from .handles import TaskType
from .jsontext import encode
from .service import Service
from .store import reads
from .store.files import FileRow
from .values import Claim, TaskFilter
from .views import Task, as_task


class Kit:
    """Tasks run only inside `drain` and `advance`, which both work in sync and async tests."""

    def __init__(self, tasks: LongTasks, own: LoopThread) -> None:
        assert tasks._runtime
        self._tasks, self._runtime, self._own = tasks, tasks._runtime, own
        self._store, self._worker = tasks._runtime.store, tasks._runtime.worker

    def enqueued(self, type: TaskType[..., Any, Any] | str | None = None) -> list[Task]:
        """Every task so far, or those of one type, oldest first and whatever their status."""
        match = TaskFilter(name=type.name if isinstance(type, TaskType) else type)

        async def read() -> list[Task]:
            ids = [row.id for row in await self._store.read(reads.page, match, None, 10**9)]
            return list(map(as_task, await self._store.read(reads.just_written, ids[::-1])))

        return run_blocking(read())

    def drain(self) -> None:
        """Runs all that is due now, and all that this starts, until nothing more can run."""
        self.advance(0)

    def advance(self, duration: Duration) -> None:
        """Moves the clock on, stopping to drain at each delay, retry and job that comes due."""
        host = self._runtime.host
        lent: Mailbox = host.mailbox
        if lent.loop is asyncio._get_running_loop():  # we are about to block it
            host.mailbox = self._own.mailbox
        try:
            run_blocking(self._on_store(seconds(duration)))
        finally:
            host.mailbox = lent

    async def drain_async(self) -> None:
        """`drain`, with coroutine tasks on the test's own loop, where its connections live."""
        await self.advance_async(0)

    async def advance_async(self, duration: Duration) -> None:
        async with self._runtime.hosted_by(None):
            await self._on_store(seconds(duration))

    async def _on_store(self, amount: float) -> None:
        await self._store.thread.run(self._advance, amount)

    async def _advance(self, amount: float) -> None:
        store, worker, jobs = self._store, self._worker, self._tasks.jobs
        goal = store.skew + amount
        while True:
            # Renewed first, or after a jump our own jobs would look orphaned.
            await self._runtime.upkeep.beat()
            await jobs.fire_due()
            await self._settle()
            times = [at for _, at in await jobs.upcoming(1)] + worker.wake_times()
            wait = min(times, default=float("inf")) - store.now()
            if wait > 0 and store.skew >= goal:
                return await self._runtime.upkeep.prune()
            store.skew = min(store.skew + max(wait, 0) + 0.001, goal)

    async def _settle(self) -> None:
        worker, slots = self._worker, self._worker.slots
        worker.claiming = True
        try:
            while True:
                before = worker.ended, len(worker.attempts), len(slots.waiting)
                await worker.look()
                await self._store.write(_nothing)  # a turn, in which the worker claims
                awaited = [id for waits in slots.waiting.values() for id, _ in waits]
                rows = await self._store.read(reads.just_written, awaited)
                resuming = len(rows) < len(awaited) or any(row.finished for row in rows)
                busy = len(worker.attempts) > len(slots.waiting) or worker.host.hooks_pending
                quiet = before == (worker.ended, len(worker.attempts), len(slots.waiting))
                if quiet and not (busy or resuming or worker.may_claim):
                    return
                await asyncio.sleep(0.001)
        finally:
            worker.claiming = False


async def _nothing(turn: object) -> None:
    pass


@functools.cache
def _empty_database() -> bytes:
    """Made once: migrating takes longer than most tests."""
    with tempfile.TemporaryDirectory() as folder:
        service = Service()
        service.configure({"database_url": f"sqlite:///{folder}/empty.db", "auto_migrate": True})
        run_blocking(service.open())
        service.close()
        return Path(folder, "empty.db").read_bytes()


@contextlib.contextmanager
def isolated(tasks: LongTasks, *, app: object = None, **settings: Any) -> Iterator[Kit]:
    """Runs `tasks` on a temporary database, with any other settings given.

    Pass `app` to use its `dependency_overrides` in a test that neither starts nor calls it.
    """
    earlier, own = tasks._service.keywords, LoopThread("longtasks-kit")
    with contextlib.ExitStack() as stack:
        stack.callback(own.stop)
        file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "longtasks.db")
        file.write_bytes(_empty_database())
        defaults = {"database_url": f"sqlite:///{file}", "run_tasks": True, "queues": None}
        tasks.configure(**defaults | settings)
        stack.callback(tasks._service.configure, earlier)
        running = tasks._running(app, manual=True)

        async def on_own_loop(function: Any, *args: Any) -> None:
            await own.run(function, *args)

        run_blocking(on_own_loop(running.__aenter__))
        stack.callback(lambda: run_blocking(on_own_loop(running.__aexit__, None, None, None)))
        yield Kit(tasks, own)


class _Memory(dict[tuple[str, int], bytes]):
    max_file_size = 2**40

    def __bool__(self) -> bool:
        return True

    async def put_chunk(self, file: FileRow, number: int, data: bytes) -> None:
        self[file.id, number] = data

    async def get_chunk(self, file_id: str, number: int) -> bytes:
        return self[file_id, number]


class RecordingContext(Context):
    """A `Context` that stores nothing, and shows what the task said."""

    @property
    def last_progress(self) -> tuple[float, float | None, str | None] | None:
        return self._state.progress

    @property
    def logs(self) -> list[str]:
        return list(self._state.lines)

    @property
    def emitted(self) -> list[Any]:
        return list(map(json.loads, self._state.outputs))

    @property
    def last_checkpoint(self) -> Any:
        return json.loads(self._state.checkpoint or "null")

    def stop(self, reason: str = "canceled") -> None:
        """The task's next `check`, `progress`, `emit` or `checkpoint` raises `Stopped`."""
        self._state.reason = reason


def context(
    *,
    saved: Any = None,
    attempt: int = 1,
    owner: str | None = None,
    scheduled_for: datetime | None = None,
) -> RecordingContext:
    """The `Context` for calling a task's function directly."""
    due = None
    if scheduled_for:
        due = f"{scheduled_for.isoformat()} {getattr(scheduled_for.tzinfo, 'key', 'UTC')}"
    # Attempt 0 marks it as no stored task, so its children are enqueued without a parent.
    claim = Claim("0" * 32, "", 0, 0, 0, 0, 0, owner, None, None, None, due, "{}", encode(saved), 0)
    made = RecordingContext(AttemptState(claim, _Memory(), 2**40))
    made.attempt = attempt
    return made
