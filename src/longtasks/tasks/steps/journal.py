"""One run's view of its task's stored steps."""

import threading
from collections import Counter

from ...errors import TaskError
from ...model.states import Stop
from ...model.steps import MOST_STEPS, StepKind, StepRow, StepStatus
from ...plumbing import jsontext
from ...store import steps
from ..attempt_state import AttemptState
from ..service import Service
from .order import Key, Order

_ALIKE = StepKind.FUNCTION, StepKind.TASK  # a deploy may turn one into the other


def invalid_step(message: str) -> TaskError:
    return TaskError(message, code="invalid_step")


class Journal:
    def __init__(self, state: AttemptState, service: Service) -> None:
        self._state, self._service = state, service
        self._lock = threading.Lock()  # a `def` task may take steps from several threads
        self._reached: Counter[str] = Counter()
        self._rows: dict[Key, StepRow] | None = None if state.claim.has_steps else {}
        self._unreached: set[Key] = set()
        self._next = self._size = 0
        self._ending: dict[Key, StepRow] = {}  # ended in this run, but not yet given to the code
        self.awaiting: set[int] = set()
        self.order = Order()

    def next_key(self, name: str) -> Key:
        """Given when the call is made, since calls side by side begin in no fixed order."""
        with self._lock:
            self._reached[name] += 1
            return name, self._reached[name] - 1

    async def reach(self, key: Key, kind: StepKind) -> StepRow:
        """The stored step, or else a new one that is not stored yet and is not open."""
        rows, name = await self._load(), key[0]
        with self._lock:
            self._unreached.discard(key)
            # After a wait, all that was said is stored, so the replay lasts until a new outcome.
            if not (self._unreached or self._state.claim.woken):
                self._state.replaying = False
            if row := rows.get(key):
                if row.kind != kind and not (row.kind in _ALIKE and kind in _ALIKE):
                    raise invalid_step(
                        f"Step {name!r} was stored as a {row.kind}, and is now a {kind}. Give the "
                        "new step another name."
                    )
                return row
            if len(rows) >= MOST_STEPS:
                raise invalid_step(
                    f"Step {name!r} is past the limit of {MOST_STEPS:,} steps. Do more in each, "
                    "or hand the rest to another task."
                )
            self._next += 1
            rows[key] = StepRow(*key, self._next, kind, StepStatus.CANCELED, self.now())
            return rows[key]

    async def _load(self) -> dict[Key, StepRow]:
        if self._rows is None:
            stored = await self._service.read_merged(steps.for_replay, self._state.claim.id)
            with self._lock:
                if self._rows is None:  # a call beside this one may have been first
                    rows = {row.key: row for row in stored.steps}
                    self.order.load(stored.steps)
                    self._next = max((row.number for row in stored.steps), default=0)
                    self._size = sum(jsontext.size(row.value or "") for row in stored.steps)
                    self._rows, self._unreached, self.awaiting = rows, set(rows), stored.awaiting
        elif not self._service.store.opened:  # in a child process
            await self._service.open()
        return self._rows

    def now(self) -> float:
        return self._service.store.now()

    def ended(
        self, row: StepRow, status: StepStatus, value: str | None = None, at: float | None = None
    ) -> StepRow:
        """`at` is when it happened, so that what came while no worker ran keeps its order."""
        time = self.order.stamp(row.key, max(at or self.now(), row.started_at))
        row = row._replace(status=status, finished_at=time, again=False, value=value)
        self._ending[row.key] = row
        return row

    async def turn(self, row: StepRow, *, side_by_side: bool) -> None:
        await self.order.turn(row, side_by_side=side_by_side)
        self._ending.pop(row.key, None)
        if self.order.is_new(row):  # and so is whatever the code says from here on
            self._state.replaying = False

    def is_fresh(self, row: StepRow) -> bool:
        """False for a step whose outcome is from an earlier run."""
        return row.key in self._ending or row.again or not (row.is_done or row.was_canceled)

    def row(self, key: Key) -> StepRow | None:
        return self._rows.get(key) if self._rows else None

    def check_room(self, name: str, value: str) -> None:
        size, limit = self._size + jsontext.size(value), self._state.max_result_size
        what = f"With step {name!r}, the size of the task's steps"
        jsontext.check_size(what, size, limit, "max_result_size")

    async def prepare(self, row: StepRow) -> steps.Save:
        """A replay says nothing twice, so what was said before a step is stored before it."""
        state = self._state
        if state.has_spoken:
            state.has_spoken = False
            await state.flush()
        restores = row.status == StepStatus.SUCCEEDED and state.claim.failures > 0
        return steps.Save(state.claim.id, state.claim.number, row, restores)

    async def save(self, row: StepRow) -> StepRow:
        save = await self.prepare(row)
        self.require(await self._service.write_merged(steps.save, save))
        return self.saved(save)

    def saved(self, save: steps.Save) -> StepRow:
        row = save.step
        assert self._rows is not None
        with self._lock:
            old = self._rows[row.key]
            self._size += jsontext.size(row.value or "") - jsontext.size(old.value or "")
            self._rows[row.key] = row
        if save.restores_retries:
            self._state.restore_retries()
        return row

    def require(self, claim_stands: object) -> None:
        if not claim_stands:
            self._state.reason = self._state.reason or Stop.LOST
            self._state.check()

    async def give_up(self, row: StepRow, *, again: bool = False) -> None:
        """Stores that the code has canceled a call, so that nobody answers it or runs it again."""
        assert self._rows
        ended, time = self._ending.pop(row.key, None), self.order.stamp(row.key, self.now())
        canceled = row._replace(status=StepStatus.CANCELED, finished_at=time, again=again)
        self.order.leave(row.key)
        if row.kind == StepKind.FUNCTION and ended:
            await self.save(ended._replace(until=time))
        elif row.is_open:
            self._rows[row.key], claim = canceled, self._state.claim
            await self._service.write(steps.give_up, claim.id, claim.number, canceled)
        elif not row.is_done and (row.again or not row.was_canceled):
            await self.save(canceled._replace(value=None))

    async def give_up_unreached(self) -> None:
        """A deploy may have removed them. They open again if another brings them back."""
        for row in map(self.row, list(self._unreached)):
            if row and row.is_open:
                await self.give_up(row, again=True)
