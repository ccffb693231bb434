"""What the store needs from a database."""

import abc
import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, NamedTuple

import sqlalchemy

from ...errors import Unavailable
from .sql import Statement
from .turn import RowSource, Topic

Hear = Callable[[Sequence[str]], None]  # takes topics
SESSION_ADVICE = (
    "If you are inside a transaction on the same database, commit it first, or enqueue with "
    "options(session=...)."
)


class Locked(Unavailable):
    """Someone else holds a lock that we need. Unless it is one of ours, it may be the caller."""

    def __init__(self, *, ours: bool = False) -> None:
        self.ours = ours
        super().__init__(f"The database is locked by another transaction. {SESSION_ADVICE}")


class Closed(Unavailable):
    def __init__(self) -> None:
        super().__init__("longtasks is shutting down. Try again.")


class Silent(Unavailable):
    """A connection gave no answer for so many seconds. A new one may well work."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        super().__init__("The database does not answer. Try again.")


class Full(Unavailable):
    text = (
        "The database's disk is full, so no task can start. That ends by itself as tasks expire, "
        "or once you make room."
    )

    def __init__(self) -> None:
        super().__init__(self.text)


class NearlyFull(Full):
    text = (
        "The database's disk is short of room, so files and large values are refused. That ends by "
        "itself as tasks expire, or once you make room."
    )


class Disk(NamedTuple):
    free: int
    total: int


def may_be_the_callers(error: object) -> bool:
    """Whether it is about a lock that the waiting code may hold itself."""
    return isinstance(error, Locked) and not error.ours


class Channel(abc.ABC):
    """One connection at a time. It connects when first used, and again after a failure."""

    postgres: bool

    @abc.abstractmethod
    def rows(self, sql: Statement, /, **parameters: object) -> Awaitable[Sequence[Any]]: ...

    @abc.abstractmethod
    async def begin(self) -> None:
        """Starts a write transaction, or raises `Unavailable` within a few seconds."""

    @abc.abstractmethod
    async def commit(self, topics: set[Topic]) -> None: ...

    @abc.abstractmethod
    async def rollback(self) -> None:
        """Never raises."""

    @abc.abstractmethod
    def autocommit(self, topics: set[Topic]) -> AbstractAsyncContextManager[None]:
        """Around a single write, which is committed by the end. `rollback` follows a failure.

        Only on SQLite may the write add to `topics`: PostgreSQL would need a second round trip.
        """

    @abc.abstractmethod
    async def close(self) -> None: ...

    async def sync_clock(self) -> None:  # noqa: B027
        """Keeps `Database.now` in step with the database."""


class Database(abc.ABC):
    url: str  # for another process to open it by
    label: str  # the URL without its password
    postgres: bool
    full_for: float  # seconds for which a failed write shows that the disk is short of room

    @abc.abstractmethod
    def channel(self) -> Channel: ...

    @abc.abstractmethod
    def now(self) -> float: ...

    @abc.abstractmethod
    async def version(self, channel: Channel) -> str | None:
        """The schema's revision, or None if there is no schema."""

    @abc.abstractmethod
    async def migrate(
        self, channel: Channel, upgrade: Callable[[sqlalchemy.Connection], None]
    ) -> None:
        """Runs `upgrade` in a transaction that no other process runs at the same time."""

    @abc.abstractmethod
    async def listen(self, hear: Hear, writing: Channel, take_a_turn: Callable[[], None]) -> None:
        """Passes on, for ever, the topics of other processes' commits. It may miss some.

        It may do so on the writer's channel, which only the writer's own turns can use.
        """

    @abc.abstractmethod
    def caring(self, channel: Channel, *, short: bool) -> AbstractAsyncContextManager[None]:
        """Around a transaction that deletes, or none: finds room for it, then frees what it can."""

    @abc.abstractmethod
    def needs_care(self, *, short: bool) -> bool:
        """Whether `caring` has something to do. With `short`, even a little room is worth it."""

    @abc.abstractmethod
    async def look(self, source: RowSource) -> None:
        """Reads what `disk` and `needs_care` need to know."""

    def disk(self) -> Disk | None:
        """None where a client cannot tell."""
        return None

    async def prepare(self, channel: Channel) -> None:  # noqa: B027
        """Readies the database itself, before the schema is looked at."""

    def mark_alive(self, worker: str) -> None:  # noqa: B027
        """Leaves a sign of life that ends with this process, where there can be one."""

    def forget(self, worker: str) -> None:  # noqa: B027
        """Removes that sign."""

    def is_alive(self, worker: str) -> bool:
        """True only if its process is certain to exist."""
        return False

    def is_dead(self, worker: str) -> bool:
        """True only if that is certain."""
        return False


async def patiently(step: Callable[[], Awaitable[None]], seconds: float) -> None:
    """Repeats a step for as long as it finds the database locked, up to a limit."""
    deadline = asyncio.get_running_loop().time() + seconds
    while True:
        try:
            return await step()
        except Locked:
            if asyncio.get_running_loop().time() > deadline:
                raise
            await asyncio.sleep(0.02)
