"""Running store operations inside the caller's own SQLAlchemy transaction."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import Session

from ..bridge import blocking, run_blocking
from ..errors import ConfigError, InvalidInput, show
from ..settings import Settings
from . import SECRET, Store, files, migrate
from .sql import Turn, bind
from .sqlite import HAS_SCHEMA, Sqlite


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
            if same and not self._store.opened and not await link.rows(HAS_SCHEMA):
                migrate.needs_upgrade(None, database.label, allowed=self._auto_migrate)
                await link.rows("SAVEPOINT longtasks")  # one transaction, if there was none yet
                migrate.upgrade(link.connection)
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
