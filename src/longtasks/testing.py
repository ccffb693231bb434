"""Testing an application's tasks: the real engine, a temporary database, and a clock to step."""

import asyncio
import contextlib
import functools
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from .app import LongTasks
from .errors import ConfigError, InvalidInput, TaskFailed
from .model.names import OwnerId
from .model.records import Claim, FileRow, TaskFilter
from .model.states import Stop
from .model.steps import Step
from .model.views import Task, as_task
from .plumbing import jsontext
from .plumbing.bridge import LoopThread, Mailbox, run_blocking
from .plumbing.durations import Duration, Time, seconds, utc
from .plumbing.threads import Threads
from .store import reads
from .tasks import checkpoints, failures
from .tasks.attempt_state import AttemptState
from .tasks.context import Context, Retry
from .tasks.definition import parse
from .tasks.handles import Handle, Starter, TaskType
from .tasks.service import Service
from .tasks.steps import functions, values

_NUDGE = 1e-5  # seconds: enough that rounding never leaves the clock just short of a due time


class _Clock:
    """Stands in for the database's clock, so that what runs never depends on a machine's speed."""

    def __init__(self, real: Callable[[], float], start: datetime | None) -> None:
        self._real, self._held = real, start.timestamp() if start else None

    def __call__(self) -> float:
        return self._held or self._real()

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        earlier, self._held = self._held, self()
        try:
            yield
        finally:
            self._held = earlier


class Kit:
    """Tasks start only inside `drain` and `advance`, which both work in sync and async tests."""

    def __init__(self, tasks: LongTasks, own: LoopThread, clock: _Clock) -> None:
        assert tasks._runtime
        self._tasks, self._runtime, self._own, self._clock = tasks, tasks._runtime, own, clock
        self._store, self._worker = tasks._runtime.store, tasks._runtime.worker

    @property
    def now(self) -> datetime:
        """The time as tasks and jobs have it."""
        return utc(self._store.now())

    def enqueued(self, type: TaskType[..., Any, Any] | str | None = None) -> list[Task]:
        """Every task so far, or those of one type, oldest first and whatever their status."""
        name = type.name if isinstance(type, TaskType) else type
        # A misspelt name is refused, or `assert not kit.enqueued(...)` could never fail.
        match = TaskFilter(name=name and self._tasks._service.definition(name).name)

        async def read() -> list[Task]:
            ids = [row.id for row in await self._store.read(reads.page, match, None, 10**9)]
            return list(map(as_task, await self._store.read(reads.just_written, ids[::-1])))

        return run_blocking(read())

    def send(self, task: Handle[Any] | Task | str, name: str, value: object = None) -> None:
        """Sends a signal, and drains."""
        self._handle(task).send_sync(name, value)
        self.drain()

    def steps(self, task: Handle[Any] | Task | str) -> list[Step]:
        """The task's steps and waits."""
        return self._handle(task).steps_sync()

    def _handle(self, task: Handle[Any] | Task | str) -> Handle[Any]:
        return self._tasks.handle(task if isinstance(task, str) else task.id)

    def drain(self) -> None:
        """Runs all that is due now, and all that this starts, with their hooks.

        A task that fails raises nothing here: look at its `status` and `error`.
        """
        self.advance(0)

    def advance(self, duration: Duration) -> None:
        """Moves the clock on, stopping to drain at each delay, retry and job that comes due."""
        host = self._runtime.host
        lent: Mailbox = host.mailbox
        blocked = asyncio._get_running_loop()
        if host.uses(blocked):
            raise ConfigError(
                "A task is waiting on this event loop, which drain() and advance() would block. "
                "Use drain_async() or advance_async()."
            )
        if lent.loop is blocked:
            host.mailbox = self._own.mailbox
        try:
            run_blocking(self._on_store(seconds(duration)))
        finally:
            host.mailbox = lent

    async def drain_async(self) -> None:
        """`drain`, with coroutine tasks on the test's own loop, where its connections live."""
        await self.advance_async(0)

    async def advance_async(self, duration: Duration) -> None:
        """`advance`, on the test's own loop likewise."""
        async with self._runtime.hosted_by(None):
            await self._on_store(seconds(duration))

    async def _on_store(self, amount: float) -> None:
        with self._clock.held():
            await self._store.thread.run(self._advance, amount)

    async def _advance(self, amount: float) -> None:
        store, worker, jobs = self._store, self._worker, self._tasks.jobs
        goal = store.skew + amount + _NUDGE
        while True:
            # Renewed first, or after a jump our own jobs would look orphaned.
            await self._runtime.upkeep.beat()
            await jobs.fire_due()
            await self._settle()
            times = [job.next_run_at for job in await jobs.upcoming(1)] + worker.wake_times()
            wait = min(times, default=float("inf")) - store.now()
            if wait > 0 and store.skew >= goal:
                return await self._runtime.upkeep.prune()
            if store.skew + wait < goal:  # or the nudges of a chain of waits would add up past it
                goal += _NUDGE
            store.skew = min(store.skew + max(wait, 0) + _NUDGE, goal)

    async def _settle(self) -> None:
        worker, slots = self._worker, self._worker.slots
        worker.claiming = True
        try:
            while True:
                before = worker.ended, len(worker.attempts), len(slots.waiting)
                await worker.poll()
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


class _Start(BaseModel):
    now: Time | None


@contextlib.contextmanager
def isolated(
    tasks: LongTasks, *, app: object = None, now: datetime | str | None = None, **settings: Any
) -> Iterator[Kit]:
    """Runs `tasks` on a temporary database, with any other settings given.

    Pass `app` to use its `dependency_overrides` in a test that neither starts it nor starts a task
    through its routes. With `now`, the clock starts at that time, and only `advance` moves it.
    Without, it is the real one plus what has been advanced.
    """
    if tasks._runtime:
        raise ConfigError(
            "longtasks is already running. Enter isolated() first, and only once; then start the "
            "app or its TestClient inside it."
        )
    start = parse(_Start, {"now": now}, "isolated()", InvalidInput).now
    earlier, own = tasks._service.keywords, LoopThread("longtasks-kit")
    with contextlib.ExitStack() as stack:
        stack.callback(own.stop)
        file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "longtasks.db")
        file.write_bytes(_empty_database())
        defaults = {"database_url": f"sqlite:///{file}", "run_tasks": True, "queues": None}
        tasks.configure(**defaults | {"alert_urls": []} | settings)
        stack.callback(tasks._service.configure, earlier)
        database = tasks._service.store.database
        clock = database.now = _Clock(database.now, start)  # type: ignore[method-assign]
        running = tasks._running(app, stepped=True)

        async def on_own_loop(function: Any, *args: Any) -> None:
            await own.run(function, *args)

        run_blocking(on_own_loop(running.__aenter__))
        stack.callback(lambda: run_blocking(on_own_loop(running.__aexit__, None, None, None)))
        yield Kit(tasks, own, clock)


class _Memory(dict[tuple[str, int], bytes]):
    max_file_size = 2**40

    def __bool__(self) -> bool:
        return True

    async def put_chunk(self, file: FileRow, number: int, data: bytes) -> None:
        self[file.id, number] = data

    async def get_chunk(self, file_id: str, number: int) -> bytes:
        return self[file_id, number]


class _Direct(AttemptState):
    """Takes steps and stores nothing: a sleep ends at once, and a signal is given or times out."""

    signals: dict[str, list[object]]

    def steps(self) -> Self:
        return self

    async def step(
        self, name: str, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], ctx: Any
    ) -> Any:
        self.check()
        if isinstance(function, Starter):
            definition = function._definition
            function, args = (
                definition.function,
                (ctx, *args) if definition.signature.context else args,
            )
        try:
            with contextlib.closing(Threads()) as threads:
                return await functions.call(
                    self, threads, functools.partial(function, *args, **kwargs)
                )
        except Retry:
            raise
        except Exception as error:
            raise TaskFailed(
                ctx.id, **json.loads(failures.exit_of(error, None).text or "")
            ) from error

    async def sleep(self, name: str, seconds: float, until: float | None) -> None:
        self.check()

    async def receive(self, name: str, type: Any, timeout: float | None, prompt: str | None) -> Any:
        self.check()
        if given := self.signals.get(name):
            codec = values.codec_of(name, type)
            return codec.decode(
                values.accept(codec, jsontext.with_secrets(given.pop(0))), self.chunks
            )
        if timeout is None:
            raise ConfigError(
                f"The task would wait for {name!r} for ever. Give context() signals=."
            )
        raise TimeoutError(f"Nothing came for {name!r}.")

    async def wait(self, handles: list[Any], return_exceptions: bool) -> list[Any]:
        raise ConfigError("ctx.wait needs the engine. Run this task under isolated().")


class RecordingContext(Context):
    """A `Context` that stores nothing, and shows what the task said."""

    scheduled_for: datetime | None = None  # as it was given, whatever its kind of zone

    @property
    def last_progress(self) -> tuple[float, float | None, str | None] | None:
        """`(done, total, message)`, or None."""
        return self._state.progress

    @property
    def logs(self) -> list[str]:
        """Each `log`, in order."""
        return list(self._state.lines)

    @property
    def emitted(self) -> list[Any]:
        """Each `emit`, in order."""
        return list(map(json.loads, self._state.outputs))

    @property
    def last_checkpoint(self) -> Any:
        """The state to give the next `context` as `saved`."""
        return checkpoints.decode(self._state.checkpoint)

    def stop(self, reason: str = "canceled") -> None:
        """The task's next `check`, `progress`, `emit` or `checkpoint` raises `Stopped`."""
        self._state.reason = Stop(reason)


def context(
    *,
    saved: Any = None,
    attempt: int = 1,
    owner: OwnerId | None = None,
    scheduled_for: datetime | None = None,
    signals: Iterable[tuple[str, object]] = (),
) -> RecordingContext:
    """The `Context` for calling a task's function directly. `signals` are names and values."""
    # Claim number 0 marks it as no stored task, so its children are enqueued without a parent.
    blank: dict[str, Any] = dict.fromkeys(Claim._fields)
    claim = Claim(**blank)._replace(
        id="0" * 32,
        number=0,
        name="",
        owner=None if owner is None else str(owner),
        args="{}",
        saved=checkpoints.encode(saved),
        outputs=0,
    )
    state = _Direct(claim, _Memory(), 2**40)
    state.signals = {}
    for name, value in signals:
        state.signals.setdefault(name, []).append(value)
    made = RecordingContext(state)
    made.attempt, made.scheduled_for = attempt, scheduled_for
    return made
