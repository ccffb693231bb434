"""Running store operations inside the caller's own SQLAlchemy transaction."""

import logging
import weakref
from collections.abc import Sequence
from typing import Any

import sqlalchemy
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import Session, SessionTransaction

from ..bridge import blocking, run_blocking
from ..errors import ConfigError, InvalidInput, show
from ..settings import Settings
from . import SECRET, Store, files, migrate
from .sql import Turn, bind
from .sqlite import Sqlite

log = logging.getLogger("longtasks")


class _Undecided:
    """The tasks in a session's transaction. Closing it drops them, which is rarely meant."""

    def __init__(self, session: Session) -> None:
        self.tasks: list[tuple[str, list[str]]] = []
        sqlalchemy.event.listen(session, "after_commit", self._decided)
        sqlalchemy.event.listen(session, "after_rollback", self._decided)
        sqlalchemy.event.listen(session, "after_transaction_end", self._ended)
        weakref.finalize(session, self._warn)

    def _decided(self, session: Session) -> None:
        if not session.in_nested_transaction():
            self.tasks.clear()

    def _ended(self, session: Session, transaction: SessionTransaction) -> None:
        if transaction.parent is None:
            self._warn()

    def _warn(self) -> None:
        for name, ids in self.tasks:
            more = f" and {len(ids) - 1:,} more" if ids[1:] else ""
            log.warning(
                "Task %s %s%s will not run: its session was closed with neither a commit nor a "
                "rollback. Commit the session after enqueue().",
                *(name, ids[0], more),
            )
        self.tasks.clear()


class _Borrowed:
    def __init__(self, connection: sqlalchemy.Connection) -> None:
        self.connection = connection
        self.postgres = connection.dialect.name == "postgresql"

    async def rows(self, sql: str, /, **parameters: Any) -> Sequence[Any]:
        text, values = bind(sql, parameters, self.postgres)
        result = self.connection.execute(sqlalchemy.text(text), values)
        return result.all() if result.returns_rows else []


class SessionWriter:
    """Writes as a `Store` does, but commits nothing: that is left to the session's owner."""

    def __init__(self, store: Store, session: object, settings: Settings) -> None:
        if not isinstance(session, (Session, AsyncSession)):
            raise InvalidInput(f"session: {show(session)} is not a SQLAlchemy or SQLModel session.")
        if isinstance(session, AsyncSession) and blocking.get():
            raise InvalidInput("session: an AsyncSession needs `await enqueue(...)`.")
        self._store, self._session, self._auto_migrate = store, session, settings.auto_migrate
        self.max_file_size = settings.max_file_size

    async def open(self) -> None:
        # On SQLite the caller may hold the only write lock, so our connections must stay out.
        if self._store.database.postgres and not self._store.opened:
            await self._store.open()
        await self._run(self._check)

    async def write(self, operation: Any, *args: Any) -> Any:
        async def run(link: _Borrowed) -> Any:
            turn = Turn(link, self._store.now())
            result = await operation(turn, *args)
            if link.postgres and turn.news:
                news = " ".join(["session", *turn.news])
                await link.rows("SELECT pg_notify('longtasks', :news)", news=news)
            return result

        return await self._run(run)

    async def write_merged(self, operation: Any, item: Any) -> Any:
        (result,) = await self.write(operation, [item])
        if isinstance(result, Exception):
            raise result
        return result

    read, read_merged = write, write_merged  # only the session sees what it has not committed

    def warn_if_left_open(self, name: str, ids: list[str]) -> None:
        given = self._session
        session = given.sync_session if isinstance(given, AsyncSession) else given
        if not ids or isinstance(session.bind, sqlalchemy.Connection):  # its owner may commit
            return
        if _Undecided not in session.info:
            session.info[_Undecided] = _Undecided(session)
        session.info[_Undecided].tasks.append((name, ids))

    async def get_chunk(self, file_id: str, number: int) -> bytes:
        return await self.read(files.chunk, file_id, number)  # type: ignore[no-any-return]

    async def put_chunk(self, file: files.FileRow, number: int, data: bytes) -> None:
        await self.write(files.put, file, number, data)

    async def _run(self, function: Any) -> Any:
        def run(session: Session) -> Any:
            coroutine = function(_Borrowed(session.connection()))
            return run_blocking(coroutine)

        if isinstance(self._session, AsyncSession):
            return await self._session.run_sync(run)
        return run(self._session)

    async def _check(self, link: _Borrowed) -> None:
        database = self._store.database
        if isinstance(database, Sqlite):
            same = link.connection.dialect.name == "sqlite" and database.is_file(
                (await link.rows("PRAGMA database_list"))[0][2]
            )
            if same and not self._store.opened:
                version = await database.version(link)
                if migrate.needs_upgrade(version, database.label, allowed=self._auto_migrate):
                    await link.rows("SAVEPOINT longtasks")  # one transaction, if there was none
                    try:
                        migrate.upgrade(link.connection, database)
                    except BaseException:
                        await link.rows("ROLLBACK TO longtasks")
                        raise
                    finally:
                        await link.rows("RELEASE longtasks")
        else:
            same = (
                link.postgres
                and (await link.rows("SELECT to_regclass('longtasks_gates') IS NOT NULL"))[0][0]
                and (await link.rows(SECRET))[0][0] == self._store.secret
            )
        if not same:
            raise ConfigError(
                f"The session is on {link.connection.engine.url}, but tasks are kept in "
                f"{database.label}. Set database_url to the session's database."
            )
