"""`Service`: an application's settings, task types and hooks, and the life of its store."""

import atexit
import threading
import time
import weakref
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar, TypeVarTuple

from .. import settings as settings_module
from ..errors import ConfigError, InvalidInput, Unavailable, show, suggest
from ..model.names import WEBHOOK
from ..model.views import Task
from ..plumbing import system
from ..plumbing.bridge import Reply, run_blocking
from ..plumbing.origins import Declared
from ..settings import Settings
from ..store.engine.database import Closed, NearlyFull, may_be_the_callers
from ..store.engine.runner import Operation, Pending, Runner
from ..store.files import StoredChunks
from ..store.session import SessionRunner
from ..store.store import Store
from . import webhooks
from .attempt_state import AttemptState, running_attempt
from .definition import Definition

T = TypeVar("T")
Args = TypeVarTuple("Args")
LONGEST_WAIT = 300.0  # seconds, for room or a lock that may never come. The task holds a slot


def patience_with_locks(store: Store, in_transaction: bool) -> float:
    """For how many seconds a task's call tries on behind a lock that is not a worker's."""
    # On SQLite, any write of the task's own may hold it. On PostgreSQL, our rows are locked by
    # the transactions that were passed to us.
    return LONGEST_WAIT if store.database.postgres and not in_transaction else 0


class Service(Runner):
    """It opens the store when that is first used, and again after a fork."""

    importing_script = False  # in a child process, to find a task that the main script defines

    _chunks: StoredChunks | None = None

    def __init__(self) -> None:
        self.keywords: dict[str, Any] = {}
        self.types: dict[str, Definition] = {WEBHOOK: webhooks.definition(lambda: self.settings)}
        self.hooks: dict[str, list[Callable[[Task], object]]] = {"started": [], "finished": []}
        self.around: list[Declared] = []
        self.process_started: list[Declared] = []
        self.base: Callable[[], str] = lambda: ""  # the router's prefix, as the caller sees it
        self.running = False
        self._settings: Settings | None = None
        self._store: Store | None = None
        self._lock = threading.RLock()
        self._forked_while_open = False
        self._forks = 0
        services.add(self)

    @property
    def settings(self) -> Settings:
        if self._settings is None:
            self._settings = settings_module.load(self.keywords)
        return self._settings

    def configure(self, keywords: Mapping[str, Any]) -> None:
        """Replaces the keywords."""
        if self.running:
            raise ConfigError("longtasks is running. Call configure() before it starts.")
        settings_module.check_names(keywords)
        self.close()
        self.keywords, self._settings, self._chunks = dict(keywords), None, None

    def definition(self, name: str) -> Definition:
        if name not in self.types:
            known = self.types.keys() - {WEBHOOK}
            raise InvalidInput(f"There is no task type {show(name)}. {suggest(name, known)}")
        return self.types[name]

    @property
    def store(self) -> Store:
        if store := self._store:
            return store
        with self._lock:
            if self.importing_script:
                raise ConfigError(
                    "A child process imports this script, which would start its work again. Put "
                    'that under `if __name__ == "__main__":`.'
                )
            if self._forked_while_open:
                raise ConfigError(
                    "SQLite cannot be used in a fork of a process that is running longtasks. "
                    'Use executor="process", or start the child with "spawn".'
                )
            self._store = self._store or Store(self.settings)
            return self._store

    async def open(self) -> Store:
        if not self.store.opened:
            await self.patiently(Store.open)
        return self.store

    async def open_or_explain(self) -> Store:
        """For an operator, who may hear what a client may not: which database, and why."""
        try:
            return await self.open()
        except Unavailable as error:
            cause = f" ({error.__cause__})" if error.__cause__ else ""
            raise Unavailable(f"Cannot open {self.store.database.label}: {error}{cause}") from None

    def detach(self) -> Store | None:
        """Gives up the store, for the caller to close. The next use opens a new one."""
        with self._lock:
            store, self._store = self._store, None
        return store

    def close(self) -> None:
        if store := self.detach():
            run_blocking(store.close())

    async def patiently(self, use: Callable[[Store, *Args], Awaitable[T]], *args: *Args) -> T:
        """An outage must cost no task, so a call that a task makes waits it out."""
        since = 0.0
        while True:
            forks = self._forks
            try:
                if not (store := self._store) or not store.opened:
                    await (store := self.store).open()
                return await use(store, *args)
            except Unavailable as error:
                if isinstance(error, Closed) and self._forks != forks:  # only closed for a fork
                    continue
                if not (attempt := running_attempt()):
                    raise
                if (locked := may_be_the_callers(error)) or isinstance(error, NearlyFull):
                    since, longest = since or time.monotonic(), LONGEST_WAIT
                    if locked:
                        longest = patience_with_locks(self.store, attempt.is_in_transaction)
                    if time.monotonic() - since >= longest:
                        raise
                attempt.check()
                await Reply[None]().within(0.25, None)

    def run(
        self, operation: Operation, item: object, *, writes: bool, merged: bool
    ) -> Pending[Any]:
        # No closure: the collector walks every object that a waiting request holds, and often.
        return self.patiently(Store.submit, operation, item, writes, merged)

    async def runner_for(self, session: object, parent: AttemptState | None = None) -> Runner:
        """The caller's own transaction if there is one, and else this service. Either is open."""
        if session is not None:
            runner = SessionRunner(self.store, session, self.settings)
            if await runner.open():
                # A thread that the task has started knows its attempt only as `parent`.
                if runner.transaction and (attempt := running_attempt() or parent):
                    attempt.note_transaction(runner.transaction)
                return runner
        await self.open()
        return self

    @property
    def chunks(self) -> StoredChunks:
        """Kept, since every start and every attempt asks for it."""
        if not self._chunks:
            self._chunks = StoredChunks(self, self.settings.max_file_size)
        return self._chunks


services: weakref.WeakSet[Service] = weakref.WeakSet()


def _close_idle_stores(*, for_fork: bool = True) -> None:
    """Neither a thread nor a connection survives a fork, as under `gunicorn --preload`."""
    for service in list(services):
        if not service.running:
            service._forks += for_fork
            service.close()


_inherited: list[object] = []  # never closed or collected: they are the parent's


def _forget_stores() -> None:
    for service in list(services):
        service._lock = threading.RLock()
        service.running = False
        if store := service.detach():
            _inherited.append(store)
            service._forked_while_open = not store.database.postgres


atexit.register(_close_idle_stores, for_fork=False)
system.at_fork(before=_close_idle_stores, in_child=_forget_stores)
