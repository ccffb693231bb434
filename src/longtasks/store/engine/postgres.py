"""PostgreSQL through asyncpg, directly or behind a transaction pooler."""

import asyncio
import contextlib
import functools
import re
import secrets
import time
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

import asyncpg
import sqlalchemy

from ...errors import ConfigError, Unavailable
from .database import Channel, Database, Full, Hear, Locked, Silent
from .postgres_disk import PostgresDisk
from .postgres_url import PostgresUrl
from .sql import Statement, bind
from .turn import RowSource, Topic

# Statistics lag far behind a queue's tables. Every statement of ours is written for an index, so
# the plans that stale statistics would choose are switched off.
_PLANNER = [
    "enable_seqscan = off",
    "enable_bitmapscan = off",
    "enable_hashjoin = off",
    "enable_mergejoin = off",
    "jit = off",
    "plan_cache_mode = force_generic_plan",
]
_ISOLATION = "ISOLATION LEVEL READ COMMITTED"
_PASSING = ("08", "25", "40", "53", "55", "57", "58")  # SQLSTATE classes
_ERRORS = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)
_LONGEST_STATEMENT = 60.0
_STARTED = "SELECT backend_start FROM pg_stat_activity WHERE pid = pg_backend_pid()"
_END_SESSION = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = $1 AND backend_start = $2
"""
# Our sessions all share this lock, by which they can be told from the host's.
_MARK = "SELECT pg_advisory_{}lock_shared(1819571059, 1000);"
_ALL_LOCKS_ARE_OURS = """
WITH locks AS (
    SELECT * FROM pg_locks
    WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
) SELECT NOT EXISTS (
    SELECT pid FROM locks JOIN pg_class c ON c.oid = relation WHERE relname LIKE 'longtasks%'
        AND mode NOT IN ('AccessShareLock', 'ShareUpdateExclusiveLock')
    EXCEPT SELECT pid FROM locks WHERE (locktype, classid, objid) = ('advisory', 1819571059, 1000)
)"""


@functools.lru_cache(maxsize=1024)
def _numbered(text: str) -> tuple[str, list[str]]:
    parameter = re.compile(r"(?<![:\w]):(\w+)")
    names = list(dict.fromkeys(parameter.findall(text)))
    return parameter.sub(lambda match: f"${names.index(match[1]) + 1}", text), names


def _translate(error: Exception) -> Exception:
    """The driver's words can name hosts and roles, so they stay in `__cause__`."""
    state = getattr(error, "sqlstate", None) or ""
    if state in ("55P03", "40P01", "40001"):
        return Locked()
    if state == "53100":
        return Full()
    if state[:2] in ("28", "3D"):
        return Unavailable("The database refuses its name or our role. Check database_url.")
    if state[:2] in _PASSING or not (state or isinstance(error, ValueError)):
        return Unavailable(f"The database cannot be reached ({type(error).__name__}). Try again.")
    return error


class _Channel(Channel):
    postgres = True

    def __init__(self, database: "Postgres") -> None:
        self._database = database
        self._connection: Any = None
        self._begin = "BEGIN"
        self.hear: Hear | None = None  # once set, the connection listens from its next transaction
        self._listener: Any = None  # the connection that was last told to listen
        self._session: tuple[int, object] | None = None  # its process id and start, on the server
        self._slow: dict[str | None, float] = {}  # seconds, for statements that have needed more

    async def _connect(self) -> None:
        self._connection = await self._database.connect()
        # A pooler makes up the process id that it gives its clients. It also shares sessions, so
        # behind one we may keep neither prepared statements nor settings.
        if self._database.pooled is None:
            real = await self._connection.fetchval("SELECT pg_backend_pid()")
            self._database.pooled = real != self._connection.get_server_pid()
            await self._connection.close()
            self._connection = await self._database.connect()
        scope = "LOCAL" if self._database.pooled else "SESSION"
        settings = self._database.settings
        if self._connection.get_server_version().major >= 14:
            settings = [*settings, "enable_memoize = off"]  # no batch of ours has a key twice
        setup = "".join(f"SET {scope} {setting};" for setting in settings)
        setup += _MARK.format("xact_" if self._database.pooled else "")
        if self._database.pooled:
            self._begin = f"BEGIN {_ISOLATION};{setup}"
        else:
            await self._connection.execute(
                f"SET SESSION CHARACTERISTICS AS TRANSACTION {_ISOLATION};{setup}"
            )
            if self._session:  # the server may not know that it is cut off, and keep its locks
                with contextlib.suppress(asyncpg.InsufficientPrivilegeError):
                    await self._connection.execute(_END_SESSION, *self._session)
            with contextlib.suppress(asyncpg.InsufficientPrivilegeError):
                started = await self._connection.fetchval(_STARTED)
                self._session = self._connection.get_server_pid(), started

    @property
    def listens(self) -> bool:
        connection = self._connection
        return bool(connection and connection is self._listener and not connection.is_closed())

    async def _listen(self, hear: Hear) -> None:
        def notified(connection: object, pid: int, name: str, payload: str) -> None:
            sender, *topics = payload.split() or [""]
            if sender != self._database.sender:
                hear(topics)

        with contextlib.suppress(asyncpg.FeatureNotSupportedError):  # polls then find the work
            await self._connection.add_listener("longtasks", notified)
        self._listener = self._connection
        hear((Topic.TASK, Topic.WORK, Topic.JOB))

    async def _send(self, method: str, sql: str | None, *values: Any) -> Any:
        """A lost connection looks like a slow statement. So each try of one gets twice the time."""
        usual = self._database.patience
        timeout, began = self._slow.get(sql, usual), None
        try:
            if self._connection is None:
                await self._connect()
            if sql is None and self.hear and self._connection is not self._listener:
                await self._listen(self.hear)
            began = time.monotonic()
            send = getattr(self._connection, method)
            answer = await send(sql or self._begin, *values, timeout=timeout)
        except _ERRORS as error:
            translated = _translate(error)
            if began and isinstance(error, TimeoutError):
                self._slow[sql] = min(2 * timeout, max(_LONGEST_STATEMENT, usual))
                translated = Silent(timeout)
            if type(translated) in (Unavailable, Silent) or not began:
                self._drop()
            elif isinstance(translated, Locked):
                translated.ours = await self._all_locks_are_ours()
            raise translated from error
        if timeout > usual and 2 * (time.monotonic() - began) < usual:
            del self._slow[sql]
        return answer

    async def _all_locks_are_ours(self) -> bool:
        """A worker that is frozen or cut off keeps its locks a while, which must fail no task."""
        try:
            await self._connection.execute("ROLLBACK")
            return bool(await self._connection.fetchval(_ALL_LOCKS_ARE_OURS))
        except _ERRORS:
            self._drop()
            return True  # the next try will tell

    async def execute_slow(self, sql: str) -> None:
        self._slow[sql] = 600
        await self._send("execute", sql)

    def _drop(self) -> None:
        if self._connection:
            self._connection.terminate()
            self._connection = None

    async def rows(self, sql: Statement, /, **parameters: object) -> Sequence[Any]:
        text, values = bind(sql, parameters, True)
        text, names = _numbered(text)
        return await self._send("fetch", text, *[values[name] for name in names])  # type: ignore[no-any-return]

    async def sync_clock(self) -> None:
        # Every turn and read begins here. Later, a new connection would lose the transaction.
        if self._connection and self._connection.is_closed():
            self._drop()
        await self._database.sync_clock(self)

    async def begin(self) -> None:
        await self._send("execute", None)

    async def commit(self, topics: set[Topic]) -> None:
        notify = (
            f"NOTIFY longtasks, '{self._database.sender} {' '.join(topics)}';" if topics else ""
        )
        await self._send("execute", f"{notify}COMMIT")

    @contextlib.asynccontextmanager
    async def autocommit(self, topics: set[Topic]) -> AsyncIterator[None]:
        if pooled := self._database.pooled:  # there, only a transaction has our settings
            await self.begin()
        yield
        if pooled:
            await self.commit(topics)

    async def rollback(self) -> None:
        if self._connection:
            with contextlib.suppress(Unavailable):
                await self._send("execute", "ROLLBACK")

    async def close(self) -> None:
        if self._connection:
            with contextlib.suppress(*_ERRORS):
                await self._connection.close(timeout=0.5)
            self._drop()


class Postgres(Database):
    postgres = True
    full_for = 30.0

    def __init__(self, url: str, lease: float, *, may_create: bool = True) -> None:
        self.url, self._url = url, PostgresUrl(url)
        self.label = self._url.label
        self.sender = secrets.token_hex(4)
        self.pooled: bool | None = None
        self.settings = [
            *_PLANNER,
            # A frozen process must lose its locks before it loses its lease.
            f"idle_in_transaction_session_timeout = {max(int(lease * 500), 1000)}",
            # A wait behind the host's transaction stalls the writer. Just over deadlock_timeout.
            "lock_timeout = 1200",
        ]
        # Seconds for an answer: past lock_timeout, yet with time to reconnect within a lease.
        self.patience = max(lease / 5, 2.0)
        self._disk = PostgresDisk(may_create)
        self._offset = 0.0
        self._synced = -float("inf")

    def channel(self) -> Channel:
        return _Channel(self)

    async def connect(self) -> Any:
        cache = 256 if self.pooled is False else 0
        return await self._url.connect(
            command_timeout=self.patience,
            statement_cache_size=cache,
            max_cached_statement_lifetime=0,
        )

    async def prepare(self, channel: Channel) -> None:
        if (encoding := (await channel.rows("SHOW server_encoding"))[0][0]) != "UTF8":
            raise ConfigError(
                f"{self.label} has the encoding {encoding}, but tasks may hold any text. Use a "
                "database made with `createdb --encoding=UTF8 --template=template0`."
            )

    async def look(self, source: RowSource) -> None:
        await self._disk.look(source)

    def needs_care(self, *, short: bool) -> bool:
        return self._disk.needs_care(short=short)

    @contextlib.asynccontextmanager
    async def caring(self, channel: Channel, *, short: bool) -> AsyncIterator[None]:
        assert isinstance(channel, _Channel)
        yield
        await self._disk.care(channel.execute_slow, short=short)

    def now(self) -> float:
        return time.monotonic() + self._offset

    async def sync_clock(self, channel: Channel) -> None:
        # Dated by the wall clock, which, unlike the monotonic one, runs while a laptop sleeps.
        if abs(time.time() - self._synced) > 1:
            asked = time.monotonic()
            rows = await channel.rows(
                "SELECT CAST(extract(epoch FROM clock_timestamp()) AS float8)"
            )
            # The answer's trip back makes a reading late, never early. So a step back that the
            # trip can explain is ignored, and time does not jitter.
            offset = rows[0][0] - time.monotonic()
            if not 0 < self._offset - offset < 0.05 + time.monotonic() - asked:
                self._offset = offset
            self._synced = time.time()

    async def version(self, channel: Channel) -> str | None:
        if not (await channel.rows("SELECT to_regclass('longtasks_version') IS NOT NULL"))[0][0]:
            return None
        found = await channel.rows("SELECT * FROM longtasks_version")
        return str(found[0][0]) if found else None

    async def migrate(
        self, channel: Channel, upgrade: Callable[[sqlalchemy.Connection], None]
    ) -> None:
        try:
            async with self._url.engine().begin() as connection:
                # At a stricter level we would not see what a rival for the lock has just done.
                await connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
                await connection.exec_driver_sql("SELECT pg_advisory_xact_lock(1819571059, 0)")
                await connection.run_sync(upgrade)
        except sqlalchemy.exc.DBAPIError as error:
            raise ConfigError(f"Cannot create the tables in {self.label}: {error.orig}") from None

    async def listen(self, hear: Hear, writing: Channel, take_a_turn: Callable[[], None]) -> None:
        """With a connection of its own, each of our commits would wake another server process."""
        assert isinstance(writing, _Channel)
        while not self.pooled:
            writing.hear = hear
            if not writing.listens:
                take_a_turn()
            await asyncio.sleep(1)
