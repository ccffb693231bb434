"""Running store operations inside the caller's own SQLAlchemy transaction."""

from collections.abc import Callable, Sequence
from typing import Any

import sqlalchemy
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import Session

from ..errors import ConfigError, InvalidInput, show
from ..plumbing.bridge import blocking, run_blocking
from ..settings import Settings
from . import undecided
from .engine import migrate
from .engine.runner import Operation, Pending, Runner
from .engine.sql import Statement, bind
from .engine.sqlite import Sqlite
from .engine.turn import Topic, Turn
from .store import SIGNING_KEY, Store


class _Unannounced:
    """The topics of a session's transaction on SQLite, which has no `NOTIFY` to hold them back."""

    def __init__(self, session: Session) -> None:
        self.topics: dict[Store, set[Topic]] = {}
        sqlalchemy.event.listen(session, "after_commit", self._announce)

    def _announce(self, session: Session) -> None:
        for store, topics in self.topics.items():
            store.announce(list(topics))
        if not session.in_nested_transaction():
            self.topics.clear()


class _Borrowed:
    def __init__(self, connection: sqlalchemy.Connection) -> None:
        self.connection = connection
        self.postgres = connection.dialect.name == "postgresql"

    async def rows(self, sql: Statement, /, **parameters: object) -> Sequence[Any]:
        text, values = bind(sql, parameters, self.postgres)
        result = self.connection.execute(sqlalchemy.text(text), values)
        return result.all() if result.returns_rows else []


async def _join_transaction(channel: _Borrowed) -> bool:
    """Whether there is one. On SQLite this takes the write lock, as our own transactions do."""
    connection: Any = channel.connection.connection
    if channel.postgres:
        which = "SELECT txid_current()"  # even in autocommit mode, the host may have sent BEGIN
        return not connection.autocommit or await channel.rows(which) == await channel.rows(which)
    # sqlite3 begins a transaction only at a write. Until then a worker could change what we read,
    # and a signal would miss the wait that its task has just opened.
    await channel.rows("DELETE FROM longtasks_signing_keys WHERE false")
    return bool(connection.driver_connection.in_transaction)


class SessionRunner(Runner):
    """Runs operations as a `Store` does, but commits nothing: that is left to the session's owner.

    It reads there too, since only the session sees what it has not committed.
    """

    transaction: sqlalchemy.RootTransaction | None = None  # once it is open

    def __init__(self, store: Store, session: object, settings: Settings) -> None:
        if not isinstance(session, (Session, AsyncSession)):
            raise InvalidInput(
                f"session: {show(session)} is not a SQLAlchemy or SQLModel session. If it is a "
                "sessionmaker or a scoped_session, call it and pass what it gives."
            )
        if isinstance(session, AsyncSession) and blocking.get():
            raise InvalidInput("session: an AsyncSession needs `await enqueue(...)`.")
        self._store, self._session, self._auto_migrate = store, session, settings.auto_migrate
        self._plain = session.sync_session if isinstance(session, AsyncSession) else session

    async def open(self) -> bool:
        """False if the session commits each statement by itself, and so has no transaction."""
        # On SQLite the caller may hold the only write lock, so our connections must stay out.
        if self._store.database.postgres and not self._store.opened:
            await self._store.open()
        await self._borrowing(self._check)
        return bool(await self._borrowing(_join_transaction))

    async def run(self, operation: Operation, item: Any, *, writes: bool, merged: bool) -> Any:
        async def run(channel: _Borrowed) -> object:
            turn = Turn(channel, self._store.now())
            turn.borrowed = True
            (result,) = await operation(turn, [item]) if merged else [await operation(turn, *item)]
            if isinstance(result, Exception):
                raise result
            if isinstance(channel.connection.get_transaction(), sqlalchemy.TwoPhaseTransaction):
                pass  # PostgreSQL cannot prepare one that has sent a NOTIFY, so a poll finds it
            elif channel.postgres and turn.topics:
                topics = " ".join(["session", *turn.topics])
                await channel.rows("SELECT pg_notify('longtasks', :topics)", topics=topics)
            elif turn.topics:
                self._announce_at_commit(turn.topics)
            return result

        return await self._borrowing(run)

    def _announce_at_commit(self, topics: set[Topic]) -> None:
        session = self._plain
        if _Unannounced not in session.info:
            session.info[_Unannounced] = _Unannounced(session)
        session.info[_Unannounced].topics.setdefault(self._store, set()).update(topics)

    def note_start(self, name: str, new_ids: list[str], undo: Callable[[], None]) -> None:
        undecided.note(self._plain, name, new_ids, undo)

    async def _borrowing(self, function: Callable[[_Borrowed], Pending[object]]) -> object:
        def run(session: Session) -> object:
            coroutine = function(_Borrowed(session.connection()))
            return run_blocking(coroutine)

        if isinstance(self._session, AsyncSession):
            return await self._session.run_sync(run)
        return run(self._session)

    async def _check(self, channel: _Borrowed) -> None:
        database, turn = self._store.database, Turn(channel, 0)
        self.transaction = channel.connection.get_transaction()
        if isinstance(database, Sqlite):
            # No table is read before the lock, since after a read SQLite would not wait for it.
            same = channel.connection.dialect.name == "sqlite" and database.is_file(
                (await channel.rows("PRAGMA database_list"))[0].file
            )
            if same and not self._store.opened:
                try:
                    await _join_transaction(channel)
                except sqlalchemy.exc.OperationalError as error:
                    if "no such table" not in str(error):
                        raise
                version = await database.version(channel)
                if migrate.needs_upgrade(version, database.label, allowed=self._auto_migrate):
                    await channel.rows("SAVEPOINT longtasks")  # one transaction, if there was none
                    try:
                        migrate.upgrade(channel.connection, database)
                    except BaseException:
                        await channel.rows("ROLLBACK TO longtasks")
                        raise
                    finally:
                        await channel.rows("RELEASE longtasks")
        else:
            same = (
                channel.postgres
                and await turn.value("SELECT to_regclass('longtasks_signing_keys') IS NOT NULL")
                and await turn.value(SIGNING_KEY) == self._store.secret
            )
        url = channel.connection.engine.url
        if (
            not same
            and url.get_backend_name() == "sqlite"
            and (url.database or ":memory:") == ":memory:"
        ):
            raise ConfigError(
                "The session is on an in-memory database, which longtasks cannot open. Use a "
                "file: in a test, create_engine(tasks.settings.database_url) inside isolated()."
            )
        if not same:
            raise ConfigError(
                f"The session is on {url}, but tasks are kept in "
                f"{database.label}. Set database_url to the session's database."
            )
