"""The state of an attempt behind its `Context`."""

import asyncio
import contextvars
import json
import re
import weakref
from collections import Counter, deque
from collections.abc import Callable, Collection, Coroutine
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from sqlalchemy import Transaction

from ..errors import Stopped
from ..model.endings import Exit
from ..model.records import Claim, Report
from ..model.states import Stop
from ..plumbing import callables, jsontext
from ..plumbing.bridge import Waits
from . import files
from .outputs import Outputs

LOG_LINES, LOG_WIDTH = 200, 500


Progress = tuple[float, float | None, str | None]  # done, total and message


class Said(NamedTuple):
    """What an attempt's code has said since it was last asked. It may come from a child."""

    progress: Progress | None
    lines: list[str]
    logged: int
    outputs: list[str]
    checkpoint: str | None


class Stepper(Protocol):
    """What takes the steps of a `Context`: the engine's `StepRunner`, or a test's stand-in."""

    def step(
        self, name: str, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], ctx: Any
    ) -> Coroutine[Any, Any, Any]: ...
    def sleep(
        self, name: str, seconds: float, until: float | None
    ) -> Coroutine[Any, Any, None]: ...
    def receive(
        self, name: str, type: Any, timeout: float | None, prompt: str | None
    ) -> Coroutine[Any, Any, Any]: ...
    def wait(
        self, handles: list[Any], return_exceptions: bool
    ) -> Coroutine[Any, Any, list[Any]]: ...


class RunningStep:
    def __init__(self, name: str, occurrence: int) -> None:
        self.name, self._occurrence = name, occurrence
        self._children: Counter[str] = Counter()
        self._kinds: dict[str, str] = {}  # of the keys in use
        self._free: dict[str, list[str]] = {}

    def key_for_child(self, *identity: object) -> str:
        """The same if the step is cut off and runs again."""
        kind = jsontext.digest(self.name, self._occurrence, identity)
        if self._free.get(kind):
            key = self._free[kind].pop()
        else:
            self._children[kind] += 1
            key = jsontext.digest(kind, self._children[kind])
        self._kinds[key] = kind
        return key

    def give_back(self, key: str | None) -> None:
        if key and (kind := self._kinds.pop(key, None)):
            self._free.setdefault(kind, []).append(key)


current_step: contextvars.ContextVar[RunningStep] = contextvars.ContextVar("longtasks.step")


class AttemptState:
    """An attempt behind its `Context`: why it must stop, and what it has said but not yet stored.

    A worker, a child process and a test each supply the methods at the end.
    """

    reason: Stop | None = None
    over = False
    output_size = emitted = 0
    progress: Progress | None = None
    checkpoint: str | None = None
    lines_logged = 0
    unreported = forgot_await = False
    is_behind = False  # the last export left output for the next
    has_spoken = False  # it has logged or emitted since that was last made durable
    has_read_saved, checkpoints_outside_steps = False, 0
    unloaded: Exit | None = None
    secrets: Collection[str] = ()  # the values of its secret arguments, to mask in its errors
    # An executor sets these: the asyncio task to cancel, and what makes the code notice a stop.
    task: asyncio.Task[Any] | None = None
    root: asyncio.Task[Any] | None = None  # the one that awaits the code, while it does
    interrupt: Callable[[], object] | None = None
    _reported: tuple[str | None, object, int] = (None, None, 0)

    def __init__(self, claim: Claim, chunks: files.ChunkStore, max_result_size: int) -> None:
        self.claim, self.chunks, self.max_result_size = claim, chunks, max_result_size
        self._outputs_numbered = claim.outputs
        self.outputs = Outputs()
        self.waits: Waits = set()
        self.replaying = claim.has_steps  # the code is running through what it has done before
        if claim.log:
            lines = json.loads(claim.log)
            dropped = re.sub(r"\D", "", lines.pop(0)) if len(lines) > LOG_LINES else 0
            self.lines.extend(lines)
            self.lines_logged = len(lines) + int(dropped)
            self._reported = None, None, self.lines_logged

    @cached_property
    def lines(self) -> deque[str]:
        return deque(maxlen=LOG_LINES)

    @cached_property
    def earlier_children(self) -> dict[str, Any]:
        """By type, the children of earlier attempts that this one has yet to start again."""
        return {}

    def knows(self, value: object) -> bool:
        """Whether a generated id or time tells this attempt's children apart.

        One from the task's own arguments is the same in every attempt. After a checkpoint, a child
        that only looks like an earlier one is the next piece of work.
        """
        return bool(self.claim.saved) or jsontext.digest(value) in self._given

    @cached_property
    def _given(self) -> set[str]:
        values = [jsontext.parse(jsontext.shown(self.claim.args))]
        for value in values:
            if isinstance(value, (dict, list)):
                values += value.values() if isinstance(value, dict) else value
        return {jsontext.digest(value) for value in values if not isinstance(value, (dict, list))}

    def check(self) -> None:
        if self.reason:
            raise Stopped(self.reason.value)

    def spend(self, what: str, text: str) -> None:
        """Output and the result share `max_result_size`."""
        total = self.output_size + jsontext.size(text)
        jsontext.check_size(what, total, self.max_result_size, "max_result_size")
        self.output_size = total

    @property
    def is_muted(self) -> bool:
        """A replay says nothing twice. The code inside a step is never a replay."""
        return self.replaying and not current_step.get(None)

    def log_line(self, line: str) -> None:
        self.lines.append(jsontext.clean(line, LOG_WIDTH))
        self.lines_logged += 1
        self.has_spoken = True
        self.changed()

    def changed(self) -> None:
        if not self.unreported:
            self.unreported = True
            self.nudge()

    def absorb(self, exported: list[Any]) -> None:
        """Takes in what the `export` of a child process's state gave."""
        said = Said(*exported)
        for text in said.outputs:
            self.outputs.add(text)
        self.progress = said.progress or self.progress
        self.checkpoint = said.checkpoint or self.checkpoint
        if said.lines:
            self.lines, self.lines_logged = deque(said.lines), said.logged
        self.changed()

    def export(self) -> Said:
        """The task's code may be running meanwhile. Much output takes several calls."""
        self.unreported = False
        # The checkpoint is read first, and held back until all output before it has gone.
        state, progress, logged = self.checkpoint, self.progress, self.lines_logged
        old_state, old_progress, old_logged = self._reported
        self.is_behind = self.outputs.overflows
        if self.is_behind:
            self.unreported, state = True, old_state
        self._reported = state, progress, logged
        return Said(
            _plain(*progress) if progress and progress is not old_progress else None,
            list(self.lines) if logged != old_logged else [],
            logged,
            self.outputs.take(),
            state if state is not old_state else None,
        )

    def take_report(self) -> Report:
        progress, lines, logged, outputs, state = self.export()
        dropped = [f"… {logged - LOG_LINES:,} earlier lines"] if logged > LOG_LINES else []
        self._outputs_numbered += len(outputs)
        return Report(
            self.claim.id,
            self.claim.number,
            progress and _progress_text(*progress),
            jsontext.dump(dropped + lines) if lines else None,
            outputs,
            self._outputs_numbered,
            state,
        )

    def restore_retries(self) -> None:
        """A new step has been stored, and with it the task's count of failures was cleared."""
        self.claim = self.claim._replace(failures=0)

    @cached_property
    def _transactions(self) -> set[weakref.ref[Transaction]]:
        """Not a `WeakSet`, which fails if another thread adds to it while it is read."""
        return set()

    def note_transaction(self, transaction: Transaction) -> None:
        self._transactions.add(weakref.ref(transaction, self._transactions.discard))

    @property
    def is_in_transaction(self) -> bool:
        """Whether one that its code has passed as `session` is open, and so may hold locks."""
        return any((one := known()) and one.is_active for known in list(self._transactions))

    def await_from_thread(self, work: object) -> object:
        """Blocks a thread until an event loop has finished what a call returned."""
        return asyncio.run(callables.finished(work))

    def steps(self) -> "Stepper":
        raise NotImplementedError

    def nudge(self) -> None:
        """There is something to report. Must not block."""

    async def flush(self) -> None:
        """Returns once all that was said so far is stored."""

    def suspend(self, task_id: str, brief: bool) -> None:
        """The code begins to wait for another task."""

    async def resume(self, task_id: str, brief: bool, at_once: bool) -> None:
        """It has stopped waiting, and wants its slot back."""


def _plain(done: float, total: float | None, message: str | None) -> Progress:
    def number(value: float) -> float:  # it may be NumPy's, a Decimal or the like
        return int(value) if value == int(value) else float(value)

    return (
        number(done),
        None if total is None else number(total),
        message and jsontext.clean(message, 1000),
    )


def _progress_text(done: float, total: float | None, message: str | None) -> str:
    percent = None if total is None else round(100 * min(done / total, 1), 1) if total else 100.0
    return jsontext.dump({"done": done, "total": total, "percent": percent, "message": message})


current: contextvars.ContextVar[AttemptState] = contextvars.ContextVar("longtasks.attempt")


def running_attempt() -> AttemptState | None:
    """The attempt whose code is calling, if any."""
    state = current.get(None)
    return None if state is None or state.over else state
