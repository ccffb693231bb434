"""The starts in a caller's session whose transaction has yet to commit or roll back."""

import logging
import weakref
from collections.abc import Callable
from typing import NamedTuple

import sqlalchemy
from sqlalchemy.orm import Session, SessionTransaction

log = logging.getLogger("longtasks")


class _Start(NamedTuple):
    name: str
    new_ids: list[str]
    undo: Callable[[], None]
    within: weakref.WeakSet[SessionTransaction]  # weak, or the session would never be collected


def note(session: Session, name: str, new_ids: list[str], undo: Callable[[], None]) -> None:
    """`undo` is called if the start is rolled back."""
    if _Undecided not in session.info:
        session.info[_Undecided] = _Undecided(session)
    within: weakref.WeakSet[SessionTransaction] = weakref.WeakSet()
    transaction = _innermost(session)
    while transaction:
        within.add(transaction)
        transaction = transaction.parent
    session.info[_Undecided].starts.append(_Start(name, new_ids, undo, within))


def _innermost(session: Session) -> SessionTransaction | None:
    return session.get_nested_transaction() or session.get_transaction()


class _Undecided:
    def __init__(self, session: Session) -> None:
        self.starts: list[_Start] = []
        self._owner_may_commit = isinstance(session.bind, sqlalchemy.Connection)
        sqlalchemy.event.listen(session, "after_commit", self._committed)
        sqlalchemy.event.listen(session, "after_rollback", self._rolled_back)
        sqlalchemy.event.listen(session, "after_transaction_end", self._ended)
        weakref.finalize(session, self._closed)

    def _committed(self, session: Session) -> None:
        if not session.in_nested_transaction():
            self.starts.clear()

    def _rolled_back(self, session: Session) -> None:
        while self.starts and _innermost(session) in self.starts[-1].within:
            self.starts.pop().undo()

    def _ended(self, session: Session, transaction: SessionTransaction) -> None:
        if transaction.parent is None:
            self._closed()

    def _closed(self) -> None:
        """Closing a session drops its tasks, which is rarely meant."""
        starts, self.starts = self.starts, []
        if self._owner_may_commit:
            return
        for start in reversed(starts):
            start.undo()
        for name, ids, _, _ in starts:
            if ids:
                log.warning(
                    "Task %s %s%s will not run: its session was closed with neither a commit nor "
                    "a rollback. Commit the session after enqueue().",
                    *(name, ids[0], f" and {len(ids) - 1:,} more" if ids[1:] else ""),
                )
