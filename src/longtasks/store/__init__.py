"""The tables and every SQL statement. It knows no HTTP and runs no user code.

An operation is a plain coroutine function of a `Turn`. `Store` runs them on a thread of its own,
so that a blocked application loop can neither hold a transaction open nor stop the heartbeat.
"""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy

from ..bridge import LoopThread, Pump, Reply
from ..errors import ConfigError
from ..settings import Settings
from . import migrate
from .database import Closed, Database
from .sql import Turn
from .sqlite import Sqlite
from .watcher import Watcher
from .writer import Call, Reader, Writer

P = ParamSpec("P")
T = TypeVar("T")
Item = TypeVar("Item")
Operation = Callable[Concatenate[Turn, P], Awaitable[T]]
Merged = Callable[[Turn, list[Item]], Awaitable[list[T]]]

POLL = 0.5  # seconds within which a change is seen even if its news was lost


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
        from .postgres import Postgres
    except ModuleNotFoundError:
        raise ConfigError(
            "PostgreSQL needs asyncpg. Install longtasks with its extra: longtasks[postgres]."
        ) from None
    return Postgres(text, settings.lease)


class Store:
    """Its methods may be called from any thread or loop, unless they say otherwise."""

    def __init__(self, settings: Settings) -> None:
        self.database = choose_database(settings)
        self.opened = self.closing = False
        self.skew = 0.0
        self.stepped = False  # whether the test kit moves the clock, with `skew`
        self.secret = ""
        self.twins_renewed: set[str] = set()  # types whose `unique` keys fit their signatures
        self._auto_migrate = settings.auto_migrate
        self._pumps: dict[str, list[Pump]] = {"task": [], "work": [], "job": []}
        self._opening: asyncio.Task[None] | None = None
        self._background: set[asyncio.Task[None]] = set()
        self._desks: list[asyncio.Task[None]] = []
        self._listening = False
        writing, reading = self.database.link(), self.database.link()
        self.thread = LoopThread("longtasks-store")
        self.writer = Writer(self.thread, writing, self.now)
        self.reader = Reader(self.thread, reading, self.now)
        self.writer.on_commit = self._hear
        self.watcher = Watcher(self)

    def now(self) -> float:
        return self.database.now() + self.skew

    @property
    def served(self) -> int:
        return self.writer.served + self.reader.served

    @property
    def in_demand(self) -> bool:
        """Whether calls are waiting for the GIL or the database. Not during an outage."""
        return (self.writer.in_demand or self.reader.in_demand) and not self.writer.failure

    def write(self, operation: Operation[P, T], *args: P.args, **_: P.kwargs) -> Reply[T]:
        """Answers once the operation is committed."""
        return self._call(self.writer, operation, args, merged=False)

    def write_merged(self, operation: Merged[Item, T], item: Item) -> Reply[T]:
        return self._call(self.writer, operation, item, merged=True)

    def write_surely(
        self,
        operation: Merged[Item, T],
        item: Item,
        then: Callable[[T], None],
        on_locked: Callable[[Exception], None] | None = None,
    ) -> None:
        """Outlasts any outage. `on_locked` hears of a long wait; both run on the store's loop."""
        self.writer.submit(Call(operation, item, True, then, time.monotonic(), on_locked))

    def read(self, operation: Operation[P, T], *args: P.args, **_: P.kwargs) -> Reply[T]:
        return self._call(self.reader, operation, args, merged=False)

    def read_merged(self, operation: Merged[Item, T], item: Item) -> Reply[T]:
        return self._call(self.reader, operation, item, merged=True)

    def _call(
        self, desk: Reader | Writer, operation: Any, item: Any, *, merged: bool
    ) -> Reply[Any]:
        reply: Reply[Any] = Reply()
        desk.submit(Call(operation, item, merged, reply, time.monotonic()))
        return reply

    def pump(self, news: str, step: Callable[[], Awaitable[None]], *, rest: float) -> Pump:
        """A pump that commits with this news nudge, whichever process made them."""
        pump = Pump(step, POLL, rest, 4 * POLL)
        self._pumps[news].append(pump)
        return pump

    def keep_running(self, function: Callable[[], Any]) -> asyncio.Task[None]:
        """Runs a coroutine function, and the listener, until `close`. Call it on the loop."""
        if not self._listening:  # not sooner: a script that only enqueues has nothing to hear
            self._listening = True
            self.keep_running(lambda: self.database.listen(self._hear_others))
        task = self.thread.spawn(function())
        self._background.add(task)
        task.add_done_callback(self._background.discard)
        return task

    def _hear_others(self, news: Sequence[str]) -> None:
        if "ready" in news and self.writer.claimer:  # our own turns claim what they make ready
            self.writer.claimer.wake()
        self._hear(news)

    def _hear(self, news: Iterable[str]) -> None:
        for topic in news:
            for pump in self._pumps.get(topic, ()):
                pump.nudge()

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
        database, link = self.database, self.writer.link
        await database.prepare(link)
        version = await database.version(link)
        await link.sync_clock()
        if migrate.needs_upgrade(version, database.label, allowed=self._auto_migrate):
            await migrate.upgrade_once_alone(database, link)
        self.secret = (await link.rows(SECRET))[0][0]
        self._desks = [self.thread.spawn(desk.run()) for desk in (self.writer, self.reader)]
        self.opened = True

    async def close(self) -> None:
        """Commits what is waiting, if the database lets it within a moment, and ends the thread."""
        await self.thread.run(self._close)
        self.thread.stop()

    async def _close(self) -> None:
        self.closing, self.writer.claimer = True, None
        for task in self._background:
            task.cancel()
        self.watcher.release(Closed())
        self.writer.close()
        self.reader.close()
        if tasks := [*self._background, *self._desks]:
            for late in (await asyncio.wait(tasks, timeout=1))[1]:
                late.cancel()
        await self.reader.link.close()
        await self.writer.link.close()


SECRET = "SELECT value FROM longtasks_gates WHERE name = 'secret'"
