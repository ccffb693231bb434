"""`Store`: a database with its writer, reader and watcher, on a thread of their own."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from typing import Any, TypeVar

import sqlalchemy
from sqlmodel import select

from ..errors import ConfigError
from ..plumbing.bridge import LoopThread, Reply, flush_logs
from ..plumbing.poller import Poller
from ..settings import Settings
from . import enqueue, lines
from .engine import migrate
from .engine.database import Closed, Database, Full
from .engine.queues import Call, Reader
from .engine.room import Room
from .engine.runner import SURVEYING, Merged, Operation, Runner
from .engine.sqlite import Sqlite
from .engine.turn import Topic, Turn
from .engine.writer import Writer
from .history import Unsaved
from .tables import SigningKeys
from .watcher import Watcher
from .weights import weight

T = TypeVar("T")
Item = TypeVar("Item")
SIGNING_KEY = select(SigningKeys.secret)
POLL = 0.5  # seconds within which a change is seen even if nothing announced it
LAST_WORDS = 5  # seconds that a slow logging handler may add to a shutdown


def choose_database(settings: Settings) -> Database:
    advice = "Use 'sqlite:///longtasks.db' or 'postgresql://user:password@host/name'."
    text = settings.database_url.strip()
    if not re.match(r"postgres(ql)?(\+\w+)?://", text):
        try:
            url = sqlalchemy.make_url(text)
        except (sqlalchemy.exc.ArgumentError, ValueError):
            raise ConfigError(f"database_url is not a URL. {advice}") from None
        if url.get_backend_name() == "sqlite":
            return Sqlite(url)
        raise ConfigError(f"database_url names {url.drivername!r}, which is unsupported. {advice}")
    try:
        from .engine.postgres import Postgres
    except ModuleNotFoundError:
        raise ConfigError(
            "PostgreSQL needs asyncpg. Install longtasks with its extra: longtasks[postgres]."
        ) from None
    return Postgres(text, settings.lease, may_create=settings.auto_migrate)


class Store(Runner):
    """A blocked application loop can neither hold its transaction open nor stop its heartbeat.

    Its methods may be called from any thread or loop, unless they say otherwise.
    """

    def __init__(self, settings: Settings) -> None:
        self.database = choose_database(settings)
        self.opened = self.closing = False
        self.skew = 0.0
        self.stepped = False  # whether the test kit moves the clock, with `skew`
        self.secret = ""
        self.twins_renewed: set[str] = set()  # types whose `unique` keys fit their signatures
        self._auto_migrate = settings.auto_migrate
        self._pollers: dict[str, list[Poller]] = {topic: [] for topic in Topic}
        self._opening: asyncio.Task[None] | None = None
        self._background: set[asyncio.Task[None]] = set()
        self._finishing: list[asyncio.Task[None]] = []
        self._listening = False
        writing, reading = self.database.channel(), self.database.channel()
        self.thread = LoopThread("longtasks-store")
        self.writer = Writer(self.thread, writing, self.now)
        self.reader = Reader(self.thread, reading, self.now)
        self.surveyor = Reader(self.thread, self.database.channel(), self.now)
        self.unsaved = Unsaved()
        self.room = self.writer.room = Room(self.database)
        self.writer.starting = enqueue.enqueue
        self.writer.after_calls, self.writer.on_commit = lines.fill_freed_places, self._hear
        self.watcher = Watcher(self, self.thread, self._watch_with)

    def now(self) -> float:
        return self.database.now() + self.skew

    def hold_clock(self, moment: float) -> None:
        """For a child process, whose worker's clock the test kit has stopped at this time."""
        self.stepped, self.database.now = True, lambda: moment  # type: ignore[method-assign]

    @property
    def trouble(self) -> str | None:
        """What is wrong with the storage, in the sentence that health shows."""
        failure = self.writer.failure
        trouble = self.room.trouble if isinstance(failure, Full) else failure or self.room.trouble
        return str(trouble) if trouble else None

    @property
    def served(self) -> int:
        return self.writer.served + self.reader.served

    @property
    def in_demand(self) -> bool:
        """Whether calls are waiting for the GIL or the database. Not during an outage."""
        return (self.writer.in_demand or self.reader.in_demand) and not self.writer.failure

    async def run(self, operation: Operation, item: object, *, writes: bool, merged: bool) -> Any:
        return await self.submit(operation, item, writes, merged)

    def submit(self, operation: Operation, item: object, writes: bool, merged: bool) -> Reply[Any]:
        reply: Reply[Any] = Reply()
        queue = self.writer if writes else self.surveyor if operation in SURVEYING else self.reader
        size = weight(item) if writes else 0
        queue.submit(Call(operation, item, merged, reply, time.monotonic(), size))
        return reply

    def write_surely(
        self,
        operation: Merged[Item, T],
        item: Item,
        then: Callable[[T], None],
        on_locked: Callable[[Exception], None] | None = None,
        size: int | None = None,
    ) -> None:
        """Outlasts any outage. `on_locked` hears of a long wait; both run on the store's loop."""
        size = weight(item) if size is None else size
        self.writer.submit(Call(operation, item, True, then, time.monotonic(), size, on_locked))

    def poller(self, topic: Topic, step: Callable[[], Awaitable[None]], *, rest: float) -> Poller:
        """A poller that each commit with this topic nudges, whichever process made it."""
        poller = Poller(step, POLL, rest, 4 * POLL)
        self._pollers[topic].append(poller)
        return poller

    def _watch_with(self, step: Callable[[], Awaitable[None]]) -> Poller:
        poller = self.poller(Topic.TASK, step, rest=0.002)
        self.keep_running(poller.run)
        return poller

    def keep_running(self, function: Callable[[], Coroutine[Any, Any, None]]) -> asyncio.Task[None]:
        """Runs a coroutine function, and the listener, until `close`. Call it on the loop."""
        if not self._listening:  # not sooner: a script that only enqueues has nothing to hear
            self._listening = True
            listen, writer = self.database.listen, self.writer
            self.keep_running(lambda: listen(self._hear_others, writer.channel, writer.wake))
        task = self.thread.spawn(function())
        self._background.add(task)
        task.add_done_callback(self._background.discard)
        return task

    async def to_its_end(self, coroutine: Coroutine[Any, Any, None]) -> None:
        """Runs what a cancel must not cut short. `close` gives it a moment. Call it on the loop."""
        self._finishing = [task for task in self._finishing if not task.done()]
        self._finishing.append(task := self.thread.spawn(coroutine))
        await asyncio.shield(task)

    def announce(self, topics: Sequence[str]) -> None:
        """Tells every process on SQLite, this one too, of a commit on the host's connection."""
        assert isinstance(self.database, Sqlite)
        self.thread.post(self.database.bells.ring, topics)
        self.thread.post(self._hear_others, topics)

    def _hear_others(self, topics: Sequence[str]) -> None:
        if Topic.READY in topics and self.writer.claimer:  # our own turns claim what they ready
            self.writer.claimer.wake()
        self._hear(topics)

    def _hear(self, topics: Iterable[str]) -> None:
        for topic in topics:
            for poller in self._pollers.get(topic, ()):
                poller.nudge()

    async def open(self) -> None:
        await self.thread.run(self._open_once)

    async def _open_once(self) -> None:
        opening = self._opening = self._opening or self.thread.spawn(self._open())
        try:
            await opening
        except Exception:
            self._opening = None
            raise

    async def _open(self) -> None:
        database, channel = self.database, self.writer.channel
        await database.prepare(channel)
        version = await database.version(channel)
        await channel.sync_clock()
        if migrate.needs_upgrade(version, database.label, allowed=self._auto_migrate):
            await migrate.upgrade_once_alone(database, channel)
        self.secret = await Turn(channel, 0).value(SIGNING_KEY)
        queues = self.writer, self.reader, self.surveyor
        self._finishing = [self.thread.spawn(queue.run()) for queue in queues]
        self.opened = True

    async def close(self) -> None:
        """Commits what is waiting, if the database lets it within a moment, and ends the thread."""
        await self.thread.run(self._close)
        self.thread.stop()
        await flush_logs(LAST_WORDS)

    async def _close(self) -> None:
        self.closing, self.writer.claimer = True, None
        for task in self._background:
            task.cancel()
        self.watcher.release(Closed())
        self.writer.close()
        self.reader.close()
        self.surveyor.close()
        if tasks := [*self._background, *self._finishing]:
            for late in (await asyncio.wait(tasks, timeout=1))[1]:
                late.cancel()
        await self.reader.channel.close()
        await self.surveyor.channel.close()
        await self.writer.channel.close()
