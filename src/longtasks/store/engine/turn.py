"""What an operation is given: a connection at one moment."""

import itertools
from collections.abc import Awaitable, Callable, Sequence
from enum import IntEnum, StrEnum, auto
from typing import Any, Protocol, TypeVar

from .sql import Statement

T = TypeVar("T")
LATER: Any = object()


class Topic(StrEnum):
    """What a commit tells every process to look at again."""

    READY = auto()  # there are new tasks to claim
    WORK = auto()  # what workers may claim or must stop has changed in another way
    TASK = auto()  # a task as it is shown has changed
    JOB = auto()


class Lock(IntEnum):
    """Taken in this order."""

    LINKS = 3
    JOBS = 1
    LIMITS = 2


class RowSource(Protocol):
    postgres: bool

    def rows(self, sql: Statement, /, **parameters: object) -> Awaitable[Sequence[Any]]: ...


class Turn:
    """One transaction of the writer, or one round of reads."""

    # Several callers share this read, so it may answer one with `LATER` in place of a large value.
    shared = False

    def __init__(self, connection: RowSource, now: float, *, replay: bool = False) -> None:
        self.rows = connection.rows
        self.postgres = connection.postgres
        self.now = now
        self.clock: Callable[[], float] | None = None
        self.replay = replay  # an earlier try may have committed without our hearing of it
        self.topics: set[Topic] = set()
        self.borrowed = False  # it is a caller's own transaction
        self.freed: list[str] = []  # a key for each place that has come free, or line that moved
        self.finished: list[str] = []
        self.interrupted: list[str] = []  # tasks that a crash or a circle has ended for good
        self.canceled: set[tuple[str, int]] = set()  # the claims whose attempts must stop
        self.operation: object = None  # the one that ran last, and so the likely cause of a failure
        self._locks: set[Lock] = set()

    def latest(self) -> float:
        """`now` is when the turn began. A lock or the network may have held it up since."""
        return max(self.now, self.clock()) if self.clock else self.now

    async def records(
        self, record: Callable[..., T], sql: Statement, /, **parameters: object
    ) -> list[T]:
        return list(itertools.starmap(record, await self.rows(sql, **parameters)))

    async def record(
        self, record: Callable[..., T], sql: Statement, /, **parameters: object
    ) -> T | None:
        return next(iter(await self.records(record, sql, **parameters)), None)

    async def column(self, sql: Statement, /, **parameters: object) -> list[Any]:
        return [value for (value,) in await self.rows(sql, **parameters)]

    async def value(self, sql: Statement, /, **parameters: object) -> Any:
        """None if there is no row."""
        return next(iter(await self.column(sql, **parameters)), None)

    async def lock(self, lock: Lock) -> None:
        """Keeps other writers out until the commit. On SQLite they already are."""
        if self.postgres and lock not in self._locks:
            # A statement of its own, so that the next one sees what the last holder wrote.
            await self.rows("SELECT pg_advisory_xact_lock(1819571059, :key)", key=int(lock))
            self._locks.add(lock)
