"""The operations on tasks that Python callers, HTTP routes and the command line all share."""

import atexit
import contextlib
import json
import threading
import weakref
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from . import files, jsontext, repeats, system, webhooks
from . import settings as settings_module
from .bridge import Reply, run_blocking
from .context import running_attempt
from .drafts import Arguments, Drafter, Options, Visitor
from .durations import utc
from .errors import ConfigError, Conflict, InvalidInput, Unavailable, no_such_task, show, suggest
from .identity import files_in
from .settings import Settings
from .store import Item, Merged, Operation, P, Store, T, control, enqueue, keys, links, reads
from .store import files as stored_files
from .store.database import Closed, may_be_the_callers
from .store.session import SessionWriter
from .tasktypes import Definition
from .values import WEBHOOK, NewTask, TaskFilter, TaskRow, is_id, new_id
from .views import AttemptView

MAX_PAGE = 1000
_PER_COMMIT = 10_000  # about a tenth of a second of the writer's time


def check_limit(limit: int) -> None:
    if not 1 <= limit <= MAX_PAGE:
        raise InvalidInput(f"limit: {limit} is not from 1 to {MAX_PAGE:,}. Page with `cursor`.")


def bad_cursor(cursor: str) -> InvalidInput:
    return InvalidInput(
        f"cursor: {show(cursor)} is not one of ours. Use `next` from the last page."
    )


class Service:
    """An application's settings, task types and store. It opens nothing until it is used."""

    importing_script = False  # in a child process, to find a task that the main script defines

    def __init__(self) -> None:
        self.keywords: dict[str, Any] = {}
        self.types: dict[str, Definition] = {WEBHOOK: webhooks.definition(lambda: self.settings)}
        self.hooks: dict[str, list[Callable[..., Any]]] = {"started": [], "finished": []}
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
        self._settings = self._settings or settings_module.load(self.keywords)
        return self._settings

    def configure(self, keywords: Mapping[str, Any]) -> None:
        """Replaces the keywords."""
        if self.running:
            raise ConfigError("longtasks is running. Call configure() before it starts.")
        settings_module.check_names(keywords)
        self.close()
        self.keywords, self._settings = dict(keywords), None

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
        store = self.store
        if not store.opened:
            await store.open()
        return store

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

    async def _call(self, method: Callable[..., Awaitable[Any]], *args: Any) -> Any:
        while True:
            forks = self._forks
            try:
                store = self._store if self._store and self._store.opened else await self.open()
                return await method(store, *args)
            except Unavailable as error:
                if isinstance(error, Closed) and self._forks != forks:  # only closed for a fork
                    continue
                # An outage must cost no task, so a task's own calls wait it out.
                if may_be_the_callers(error) or not (attempt := running_attempt()):
                    raise
                attempt.check()
                await Reply[None]().within(0.25, None)

    async def read(self, operation: Operation[P, T], *args: P.args, **_: P.kwargs) -> T:
        return await self._call(Store.read, operation, *args)  # type: ignore[no-any-return]

    async def write(self, operation: Operation[P, T], *args: P.args, **_: P.kwargs) -> T:
        return await self._call(Store.write, operation, *args)  # type: ignore[no-any-return]

    async def write_merged(self, operation: Merged[Item, T], item: Item) -> T:
        return await self._call(Store.write_merged, operation, item)  # type: ignore[no-any-return]

    async def read_merged(self, operation: Merged[Item, T], item: Item) -> T:
        return await self._call(Store.read_merged, operation, item)  # type: ignore[no-any-return]

    @property
    def max_file_size(self) -> int:
        return self.settings.max_file_size

    async def put_chunk(self, file: stored_files.FileRow, number: int, data: bytes) -> None:
        await self.write(stored_files.put, file, number, data)

    async def get_chunk(self, file_id: str, number: int) -> bytes:
        return await self.read(stored_files.chunk, file_id, number)

    async def enqueue(
        self,
        definition: Definition,
        arguments: Iterable[Arguments],
        options: Options,
        visitor: Visitor | None = None,
    ) -> list[tuple[str, NewTask, float]]:
        """For each set of arguments: the id of its task, its draft, and the time.

        The id is not the draft's if the request repeats an earlier one.
        """
        drafter = Drafter(definition, options, self.settings, visitor, self.base())
        checked = [(given, definition.signature.validate(given)) for given in arguments]
        writer: Any = self
        if options.session is not None:
            writer = SessionWriter(self.store, options.session, self.settings)
            await writer.open()
        elif not self.store.opened:
            await self._call(Store.open)
        stored: list[files.File] = []
        try:
            drafts = []
            for given, values in checked:
                now = self.store.now()
                task_id, uploads = new_id(now), {}
                for name in definition.signature.files:
                    for file in files_in(values.get(name)):
                        stored.append(file)
                        digest = await files.upload(file, writer, task_id)
                        uploads[file.id] = digest
                drafts.append(drafter.draft(task_id, now, given, values, uploads))
            if definition.options.unique and definition.name not in self.store.twins_renewed:
                # Outside the session where that is possible, or its lock would hold others up.
                renewer = self if self.store.database.postgres else writer
                await repeats.renew_unique_keys(renewer, definition)
                if renewer is self:  # a session may yet be rolled back
                    self.store.twins_renewed.add(definition.name)
            got = await _earlier_children(writer, definition, drafter, drafts)
            new, now = [draft for draft in drafts if draft.id not in got], self.store.now()
            for first in range(0, len(new), _PER_COMMIT):
                part = new[first : first + _PER_COMMIT]
                now, answers = await writer.write_merged(enqueue.enqueue, part)
                for answer, draft in zip(answers, part, strict=True):
                    if isinstance(answer, keys.KeyReused) and await repeats.has_same_arguments(
                        writer, definition, draft, answer.task_id
                    ):
                        draft.fingerprint = answer.fingerprint
                        now, (answer,) = await writer.write_merged(enqueue.enqueue, [draft])
                    if isinstance(answer, Exception):
                        raise answer
                    got[draft.id] = answer
            if writer is not self:
                writer.warn_if_left_open(definition.name, [d.id for d in new if got[d.id] == d.id])
            return [(got[draft.id], draft, now) for draft in drafts]
        finally:
            if stored:
                with contextlib.suppress(Exception):  # upkeep gives them up later anyway
                    await writer.write(stored_files.discard, [file.id for file in stored])

    async def get(self, task_id: str, *, whole: bool = False) -> TaskRow:
        """With `whole`, it has the arguments."""
        operation = reads.get_whole if whole else reads.get
        if is_id(task_id) and (row := await self._call(Store.read_merged, operation, task_id)):
            return self._masked(row) if row.job and row.args else row
        raise no_such_task(task_id)

    async def get_even_if_expired(self, task_id: str) -> TaskRow:
        """With a short retention, a task can expire before its starter asks for the result."""
        if is_id(task_id) and (row := await self.read_merged(reads.get_even_if_expired, task_id)):
            return row
        raise no_such_task(task_id)

    def _masked(self, run: TaskRow) -> TaskRow:
        """Version 0.1 stored a run's arguments as its job has them: secrets in the clear."""
        definition, args = self.types.get(run.name), run.args or ""
        if definition and definition.signature.secrets and "\n" not in args:
            masked = definition.signature.masked(jsontext.parse(args))
            return run._replace(args=jsontext.dump(masked))
        return run

    async def wait(
        self, row: TaskRow, timeout: float | None, *, to_end: bool, waits: set[Reply[Any]]
    ) -> TaskRow:
        """The task once it changes, or with `to_end` once it finishes; `row` after the timeout."""
        newer: TaskRow | None = await self._call(_watch, row, timeout, to_end, waits)
        if newer is None:
            raise no_such_task(row.id)
        return newer if newer is row else newer._replace(args=row.args)

    async def page(
        self, match: TaskFilter, cursor: str | None, limit: int
    ) -> tuple[list[TaskRow], str | None]:
        check_limit(limit)
        if cursor and not is_id(cursor):
            raise bad_cursor(cursor)
        rows = await self.read(reads.page, match, cursor, limit + 1)
        return rows[:limit], rows[limit - 1].id if len(rows) > limit else None

    async def cancel(self, row: TaskRow) -> TaskRow:
        if row.finished:
            return row
        return (await self.write(control.cancel_one, row.id))._replace(args=row.args)

    async def retry(self, task_id: str) -> TaskRow:
        row = await self.get(task_id)
        if not await self.write(control.retry, [task_id]):
            raise Conflict(
                f"Task {task_id} is {row.status}. Only a failed or canceled one is retried."
            )
        return await self.get(task_id, whole=True)

    async def delete(self, task_id: str) -> None:
        await self.get(task_id)
        await self.write(control.delete, task_id)

    async def for_all(
        self, operation: Operation[[list[str]], int], match: TaskFilter, among: Iterable[str]
    ) -> int:
        """Retries or cancels the tasks that match now and have one of these statuses."""
        statuses = [status for status in among if status in (match.status or among)]
        match, cursor, count = match.model_copy(update={"status": statuses}), None, 0
        while statuses:
            rows, cursor = await self.page(match, cursor, 500)
            count += await self.write(operation, [row.id for row in rows]) if rows else 0
            if not cursor:
                break
        return count

    async def attempts(self, task_id: str) -> list[AttemptView]:
        await self.get(task_id)
        views = []
        for number, worker, began, ended, outcome, error, log in await self.read(
            reads.attempts, task_id
        ):
            error = json.loads(error) if error else None
            views.append(
                AttemptView(
                    number=number,
                    worker=worker,
                    started_at=began and utc(began),
                    finished_at=ended and utc(ended),
                    outcome=outcome,
                    error=error,
                    traceback=error and error["detail"],
                    log=json.loads(log or "[]"),
                )
            )
        return views


async def _earlier_children(
    writer: Any, definition: Definition, drafter: Drafter, drafts: list[NewTask]
) -> dict[str, str]:
    """For each draft that repeats a child of the parent's earlier attempts: that child."""
    parent, name = drafter.parent, definition.name
    if not parent or parent.claim.attempt == 1:
        return {}
    known = parent.earlier_children
    if name not in known:
        children = await writer.read_merged(links.children, (parent.claim.id, name))
        if name not in known:  # another of the parent's coroutines may have been first
            known.setdefault(name, repeats.EarlierChildren(children))
    return {
        draft.id: child
        for draft in drafts
        if not draft.key and (child := await known[name].take(writer, definition, draft))
    }


def _watch(store: Store, row: TaskRow, timeout: float | None, to_end: bool, waits: Any) -> Any:
    return store.watcher.wait(row, timeout, to_end=to_end, waits=waits)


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
