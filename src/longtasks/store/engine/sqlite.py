"""SQLite: one file, whose writers take turns under a file lock."""

import asyncio
import contextlib
import functools
import math
import sqlite3
import threading
import time
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path
from typing import Any

import aiosqlite
import sqlalchemy
from sqlalchemy.ext.asyncio import create_async_engine

from ...errors import ConfigError, Unavailable
from ...plumbing.bridge import Reply
from ...plumbing.system import FileLock
from .bells import FOUND_WITHIN, Bells, listen_to
from .database import Channel, Database, Disk, Full, Hear, Locked, patiently
from .sql import Statement, bind
from .sqlite_disk import HOST_TABLES, MB, SqliteDisk
from .turn import RowSource, Topic

# Elsewhere a checkpoint that races another connection's write can corrupt a WAL database.
_v = sqlite3.sqlite_version_info
WAL_IS_SAFE = _v >= (3, 51, 3) or (3, 50, 7) <= _v < (3, 51) or (3, 44, 6) <= _v < (3, 45)

# macOS flushes the drive's cache only with fullfsync. Some builds overwrite what is deleted, which
# takes as much room in the log as it frees.
_SETUP = """
PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = FAST;
PRAGMA temp_store = MEMORY; PRAGMA cache_size = -8000; PRAGMA journal_size_limit = 16777216;
"""
_SHRINK = "PRAGMA incremental_vacuum({pages})"
_REBUILD = "PRAGMA temp_store = FILE; PRAGMA auto_vacuum = INCREMENTAL; VACUUM"
# Writers wait while this waits for readers.
_EMPTY_LOG = """
PRAGMA busy_timeout = 50; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 1000
"""
HAS_SCHEMA = "SELECT 1 FROM sqlite_master WHERE name = 'longtasks_version'"
_NO_ROOM = "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"  # the first is what a quota gives


def _translate(error: sqlite3.Error) -> Exception:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL):
        return Locked()
    if code == sqlite3.SQLITE_FULL or getattr(error, "sqlite_errorname", "") in _NO_ROOM:
        return Full()
    if code == sqlite3.SQLITE_IOERR:
        return Unavailable(f"The database cannot write: {error}. Check that the disk has room.")
    if code in (
        sqlite3.SQLITE_CANTOPEN,
        sqlite3.SQLITE_READONLY,
        sqlite3.SQLITE_NOTADB,
        sqlite3.SQLITE_CORRUPT,
    ):
        return Unavailable(f"The database cannot be used: {error}. Check the file and its rights.")
    return error


class _WriteLock:
    """Covers every commit and close of ours, and so every checkpoint.

    Whoever waits holds a turnstile, which keeps a busy process from taking turn after turn.
    """

    def __init__(self, folder: Path) -> None:
        self._turnstile, self._lock = FileLock(folder / "turnstile"), FileLock(folder / "write")
        self._waiting: Reply[None] | None = None
        self.held = False
        self.kept = False  # through commits, until this is cleared

    def _take(self, *, wait: bool) -> bool:
        if not self._turnstile.acquire(wait=wait):
            return False
        taken = self._lock.acquire(wait=wait)
        self._turnstile.release()
        return taken

    def _wait(self, reply: Reply[None]) -> None:
        with contextlib.suppress(ValueError, OSError):  # closed meanwhile
            self._take(wait=True)
            reply.give(None)

    async def acquire(self) -> None:
        """After `Locked`, call it again or close: the wait goes on, and will take the lock."""
        if self.kept:
            return
        if self._waiting is None and not self._take(wait=False):
            self._waiting = Reply()
            threading.Thread(target=self._wait, args=[self._waiting], daemon=True).start()
        if self._waiting:
            # A second, in many short waits. Beside computing threads, the waiting thread can need
            # longer than that just for its turns at the GIL, and these waits stretch as it does.
            for _ in range(40):
                if (await asyncio.wait([self._waiting.future], timeout=0.025))[0]:
                    break
            else:
                raise Locked(ours=True)
            self._waiting = None
        self.held = True

    def release(self) -> None:
        if self.held and not self.kept:
            self.held = False
            self._lock.release()

    def close(self) -> None:
        self._turnstile.close()
        self._lock.close()


class _Channel(Channel):
    postgres = False

    def __init__(self, database: "Sqlite") -> None:
        self._database = database
        self._connection: aiosqlite.Connection | None = None
        self.lock = _WriteLock(database.locks)

    async def rows(self, sql: Statement, /, **parameters: object) -> Sequence[Any]:
        try:
            connection = self._connection = self._connection or await self._database.connect()
            text, values = bind(sql, parameters, False)
            return await connection.execute_fetchall(text, values)  # type: ignore[return-value]
        except sqlite3.Error as error:
            raise _translate(error) from error

    async def script(self, text: str) -> None:
        try:
            connection = self._connection = self._connection or await self._database.connect()
            await (await connection.executescript(text)).close()
        except sqlite3.Error as error:
            raise _translate(error) from error

    async def begin(self) -> None:
        await self.lock.acquire()
        await self.rows("BEGIN IMMEDIATE")

    async def commit(self, topics: set[Topic]) -> None:
        await self.rows("COMMIT")
        self._committed(topics)

    def _committed(self, topics: set[Topic]) -> None:
        self.lock.release()
        if topics:
            self._database.bells.ring(topics)

    @contextlib.asynccontextmanager
    async def autocommit(self, topics: set[Topic]) -> AsyncIterator[None]:
        await self.lock.acquire()
        yield
        self._committed(topics)

    async def rollback(self) -> None:
        if self._connection and self._connection.in_transaction:
            with contextlib.suppress(sqlite3.Error):
                await self._connection.rollback()
        self.lock.release()

    async def close(self) -> None:
        if self._connection:
            await self.rollback()
            with contextlib.suppress(Locked):  # a frozen process must not hold up our exit
                await self.lock.acquire()
            await self._connection.close()
        self.lock.close()
        self._database.bells.close()  # the next ring, if there is one, opens them again


class Sqlite(Database):
    postgres = False
    full_for = 3.0

    def __init__(self, url: sqlalchemy.URL) -> None:
        if url.database in (None, "", ":memory:") or url.host or "mode" in url.query:
            raise ConfigError(
                f"database_url {str(url)!r} names no file, so tasks would not last. "
                "Use 'sqlite:///longtasks.db', or longtasks.testing.isolated() in tests."
            )
        if sqlite3.sqlite_version_info < (3, 35):
            raise ConfigError(f"SQLite {sqlite3.sqlite_version} is too old. Install 3.35 or later.")
        self.path = Path(url.database or "").expanduser().resolve()
        # The absolute path outlasts a change of directory. The URL escapes its % and ?.
        self.url = sqlalchemy.URL.create("sqlite", database=str(self.path)).render_as_string()
        self.label = f"sqlite:///{self.path}"
        self._folder = self.path.with_name(f"{self.path.name}-locks")
        self._disk = SqliteDisk(self.path, self._folder / "reserve")
        self.bells = Bells(self._folder)
        self._alive: dict[str, FileLock] = {}

    @functools.cached_property
    def locks(self) -> Path:
        folder = self._folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ConfigError(
                f"Cannot create {folder}: {error.strerror}. Set database_url to a writable place."
            ) from None
        return folder

    def is_file(self, path: str) -> bool:
        return Path(path).resolve() == self.path

    def now(self) -> float:
        return time.time()

    def channel(self) -> Channel:
        return _Channel(self)

    async def connect(self) -> aiosqlite.Connection:
        # The connection's thread inherits `daemon` from the store's.
        connection = await aiosqlite.connect(
            self.path, timeout=1, isolation_level=None, cached_statements=512
        )
        try:
            await (await connection.executescript(_SETUP)).close()
        except sqlite3.Error:
            await connection.close()
            raise
        return connection

    async def prepare(self, channel: Channel) -> None:
        async def use_wal() -> None:  # the switch ignores the busy timeout
            if not (await channel.rows("PRAGMA page_count"))[0][0]:
                await channel.rows("PRAGMA auto_vacuum = INCREMENTAL")
            if WAL_IS_SAFE or not await channel.rows(HOST_TABLES):
                await channel.rows("PRAGMA journal_mode = WAL")

        self._disk.lend(MB // 2)  # even to open the file takes room
        await patiently(use_wal, 5)
        await patiently(lambda: self.look(channel), 5)

    async def look(self, source: RowSource) -> None:
        await self._disk.look(source)

    def disk(self) -> Disk | None:
        return self._disk.measure()

    def needs_care(self, *, short: bool) -> bool:
        disk = self._disk
        return disk.should_shrink(short=short) or disk.should_rebuild or disk.reserve_is_off

    @contextlib.asynccontextmanager
    async def caring(self, channel: Channel, *, short: bool) -> AsyncIterator[None]:
        assert isinstance(channel, _Channel)
        disk = self._disk
        await channel.lock.acquire()
        channel.lock.kept = True  # so that no other writer of ours uses what is lent
        try:
            disk.lend_for_care(short=short)
            await self._empty_log(channel)
            yield
            await disk.look(channel)
            if disk.should_rebuild:
                disk.begin_rebuild()
                await channel.script(_REBUILD)
            elif disk.should_shrink(short=True):
                await channel.script(_SHRINK.format(pages=disk.pages_at_once))
            await self._empty_log(channel)
        finally:
            await channel.rollback()
            try:
                await asyncio.to_thread(disk.refill)
            finally:
                channel.lock.kept = False
                channel.lock.release()

    async def _empty_log(self, channel: _Channel) -> None:
        await self._disk.look(channel)
        if self._disk.log_fits:
            await channel.script(_EMPTY_LOG)
            await self._disk.look(channel)

    async def version(self, channel: RowSource) -> str | None:
        found = await channel.rows(HAS_SCHEMA) and await channel.rows(
            "SELECT * FROM longtasks_version"
        )
        return str(found[0][0]) if found else None

    async def migrate(
        self, channel: Channel, upgrade: Callable[[sqlalchemy.Connection], None]
    ) -> None:
        assert isinstance(channel, _Channel)
        engine = create_async_engine(
            "sqlite+aiosqlite://", async_creator=self.connect, poolclass=sqlalchemy.NullPool
        )

        async def run() -> None:
            try:
                async with engine.begin() as connection:
                    await connection.exec_driver_sql("BEGIN IMMEDIATE")
                    await connection.run_sync(upgrade)
            except sqlalchemy.exc.DBAPIError as error:
                assert isinstance(error.orig, sqlite3.Error)
                raise _translate(error.orig) from error

        await patiently(channel.lock.acquire, 300)  # another process may be migrating
        try:
            await patiently(run, 5)
        finally:
            channel.lock.release()

    async def listen(self, hear: Hear, writing: Channel, take_a_turn: Callable[[], None]) -> None:
        with contextlib.suppress(OSError), self.bells.hung() as bell:
            await self._watch_file(hear, FOUND_WITHIN)
            await listen_to(bell, hear)
        await self._watch_file(hear, math.inf)  # on Windows, or a file system without pipes

    async def _watch_file(self, hear: Hear, seconds: float) -> None:
        """Takes any commit, even our own, for one with every topic."""
        # A plain connection: this read takes microseconds and never waits, and sending it to
        # aiosqlite's thread 125 times a second would cost far more.
        with contextlib.closing(sqlite3.connect(self.path, timeout=0)) as connection:
            seen, end = None, time.monotonic() + seconds
            while True:
                began = time.monotonic()
                with contextlib.suppress(sqlite3.Error):
                    version = connection.execute("PRAGMA data_version").fetchone()
                    if version != seen:
                        seen = version
                        hear((Topic.TASK, Topic.WORK, Topic.JOB))
                if began > end:
                    return
                # Longer after a wait for the GIL, which callers need more than this does.
                await asyncio.sleep(min(0.008 + 20 * (time.monotonic() - began), 0.2))

    def mark_alive(self, worker: str) -> None:
        self._alive[worker] = FileLock(self.locks / worker)
        self._alive[worker].acquire()

    def forget(self, worker: str) -> None:
        if lock := self._alive.pop(worker, None):
            lock.close()
        with contextlib.suppress(OSError):
            (self.locks / worker).unlink()

    def is_alive(self, worker: str) -> bool:
        return (self.locks / worker).exists() and not self.is_dead(worker)

    def is_dead(self, worker: str) -> bool:
        if not (self.locks / worker).exists():  # no proof either way
            return False
        with contextlib.closing(FileLock(self.locks / worker)) as lock:
            return lock.acquire()
