"""One watcher serves everyone in a process who waits for a task to change."""

from typing import TYPE_CHECKING, Any

from ..bridge import Reply, settle
from ..values import TaskRow
from . import reads

if TYPE_CHECKING:
    from . import Store


class Watcher:
    def __init__(self, store: "Store") -> None:
        self._store = store
        self._waiters: dict[tuple[str, str], set[Reply[TaskRow | None]]] = {}
        self._pump = store.pump("task", self._look, rest=0.002)
        self._started = False

    async def wait(
        self,
        row: TaskRow,
        timeout: float | None,
        *,
        to_end: bool,
        waits: set[Reply[Any]] | None = None,
    ) -> TaskRow | None:
        """The task once it differs from `row`, or with `to_end` once it has finished.

        Gives `row` itself after the timeout, and None if the task is gone. The wait stays in
        `waits` while it lasts, so that the set's owner can end it.
        """
        reply: Reply[TaskRow | None] = Reply()
        key = (row.id, "" if to_end else reads.mark(row))
        self._store.thread.post(self._add, key, reply)
        waits = set() if waits is None else waits
        waits.add(reply)
        try:
            return await reply.within(timeout, row)
        finally:
            waits.discard(reply)
            self._store.thread.post(self._remove, key, reply)

    def release(self, error: Exception) -> None:
        """Ends every wait."""
        waiters, self._waiters = self._waiters, {}
        settle((reply, error) for replies in waiters.values() for reply in replies)

    def _add(self, key: tuple[str, str], reply: Reply[TaskRow | None]) -> None:
        self._waiters.setdefault(key, set()).add(reply)
        if not self._started:
            self._started = True
            self._store.keep_running(self._pump.run)
        self._pump.nudge()  # it may have changed since the caller read it

    def _remove(self, key: tuple[str, str], reply: Reply[TaskRow | None]) -> None:
        if replies := self._waiters.get(key):
            replies.discard(reply)
            if not replies:
                del self._waiters[key]

    async def _look(self) -> None:
        if self._waiters:
            changed = await self._store.read(reads.changed, list(self._waiters))
            settle((reply, row) for key, row in changed for reply in self._waiters.pop(key, ()))
