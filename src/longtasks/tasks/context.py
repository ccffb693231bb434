"""What a task's code sees of its attempt."""

import contextvars
import logging
from collections import deque
from collections.abc import Awaitable, Generator
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from ..errors import InvalidInput, Stopped, TaskError, show
from ..model.records import Claim, Report
from ..model.states import Stop
from ..plumbing import jsontext
from ..plumbing.bridge import Waits, on_a_loop, run_blocking
from ..plumbing.durations import Duration, seconds
from . import checkpoints, files

log = logging.getLogger("longtasks")

LOG_LINES, LOG_WIDTH = 200, 500


class Retry(Exception):
    """Raise it in a task to run again later, without using up a retry."""

    def __init__(self, after: Duration = 1) -> None:
        super().__init__(after)
        self.after = seconds(after)


Progress = tuple[float, float | None, str | None]  # done, total and message


class Said(NamedTuple):
    """What an attempt's code has said since it was last asked. It may come from a child."""

    progress: Progress | None
    lines: list[str]
    logged: int
    outputs: list[str]
    checkpoint: str | None


class AttemptState:
    """An attempt behind its `Context`: why it must stop, and what it has said but not yet stored.

    A worker, a child process and a test each supply the four methods at the end.
    """

    reason: Stop | None = None
    over = False
    output_size = 0
    progress: Progress | None = None
    checkpoint: str | None = None
    lines_logged = 0
    unreported = forgot_await = False
    _reported: tuple[object, object, int] = (None, None, 0)

    def __init__(self, claim: Claim, chunks: files.ChunkStore, max_result_size: int) -> None:
        self.claim, self.chunks, self.max_result_size = claim, chunks, max_result_size
        self._outputs_numbered = claim.outputs
        self.outputs: deque[str] = deque()
        self.waits: Waits = set()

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
            values += (
                value.values()
                if isinstance(value, dict)
                else value
                if isinstance(value, list)
                else ()
            )
        return {jsontext.digest(value) for value in values if not isinstance(value, (dict, list))}

    def check(self) -> None:
        if self.reason:
            raise Stopped(self.reason.value)

    def spend(self, what: str, text: str) -> None:
        """Output and the result share `max_result_size`."""
        total = self.output_size + jsontext.size(text)
        jsontext.check_size(what, total, self.max_result_size, "max_result_size")
        self.output_size = total

    def changed(self) -> None:
        if not self.unreported:
            self.unreported = True
            self.nudge()

    def absorb(self, exported: list[Any]) -> None:
        """Takes in what the `export` of a child process's state gave."""
        said = Said(*exported)
        self.outputs.extend(said.outputs)
        self.progress = said.progress or self.progress
        self.checkpoint = said.checkpoint or self.checkpoint
        if said.lines:
            self.lines, self.lines_logged = deque(said.lines), said.logged
        self.changed()

    def export(self) -> Said:
        """The task's code may be running meanwhile."""
        self.unreported = False
        # The checkpoint first: all output that came before it is then in the same report.
        state, progress, logged = self.checkpoint, self.progress, self.lines_logged
        old_state, old_progress, old_logged = self._reported
        self._reported = state, progress, logged
        return Said(
            _plain(*progress) if progress and progress is not old_progress else None,
            list(self.lines) if logged != old_logged else [],
            logged,
            [self.outputs.popleft() for _ in range(len(self.outputs))],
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

    def nudge(self) -> None:
        """There is something to report. Must not block."""

    async def flush(self) -> None:
        """Returns once all that was said so far is stored."""

    def suspend(self, task_id: str, name: str) -> None:
        """The code begins to wait for another task."""

    async def resume(self, task_id: str, name: str, at_once: bool) -> None:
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


class _Checkpoint:
    def __init__(self, state: AttemptState | None) -> None:
        self._state = state

    def __await__(self) -> Generator[Any, None, None]:
        state, self._state = self._state, None
        if state:
            yield from state.flush().__await__()
            state.check()

    def __del__(self) -> None:
        # Only a warning: the checkpoint is stored a moment later all the same.
        if (state := self._state) and not (state.forgot_await or state.reason):
            state.forgot_await = True
            log.warning(
                "Task %s %s did not await ctx.checkpoint(...), so it went on before the checkpoint "
                "was stored, and a crash may repeat that work. Write `await ctx.checkpoint(...)`.",
                *(state.claim.name, state.claim.id),
                extra={"task_id": state.claim.id},
            )


class Context:
    """A task's optional first parameter. It is the same in all three executors."""

    def __init__(self, state: AttemptState) -> None:
        self._state = state
        self.id: str = state.claim.id
        self.attempt: int = state.claim.attempt
        self.owner: str | None = state.claim.owner

    @cached_property
    def saved(self) -> Any:
        """The last checkpoint of an earlier attempt, or None."""
        return checkpoints.decode(self._state.claim.saved)

    @property
    def scheduled_for(self) -> datetime | None:
        """A run's due time, in its job's zone."""
        if not self._state.claim.scheduled_for:
            return None
        moment, zone = self._state.claim.scheduled_for.split()
        return datetime.fromisoformat(moment).astimezone(ZoneInfo(zone))

    def check(self) -> None:
        """Raises `Stopped` once the attempt must end."""
        self._state.check()

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Never blocks. The latest value is the one that is stored."""
        state = self._state
        state.check()
        try:
            valid = 0 <= done < 1e300 and (total is None or 0 <= total < 1e300)
        except TypeError:
            valid = False
        if not valid:
            raise InvalidInput(
                f"Progress {show(done)} of {show(total)}: use numbers from 0 up, and pass "
                "text as message=."
            )
        state.progress = done, total, message if message is None else str(message)
        state.changed()

    def log(self, message: object) -> None:
        """Adds a line to the attempt's log, which keeps the last 200."""
        self._state.lines.append(jsontext.clean(str(message), LOG_WIDTH))
        self._state.lines_logged += 1
        self._state.changed()

    def emit(self, value: Any) -> None:
        """Sends a piece of output to the client, in order and before the result."""
        self._state.check()
        try:
            text = jsontext.encode(value)
            self._state.spend("The task's output", text)
        except InvalidInput as error:
            raise TaskError(str(error), code="invalid_result") from None
        self._state.outputs.append(text)
        self._state.changed()

    def checkpoint(self, state: Any) -> Awaitable[None]:
        """Stores JSON for the next attempt: on return in a `def`, when awaited otherwise."""
        text, limit = checkpoints.encode(state), self._state.max_result_size
        jsontext.check_size("The checkpoint", jsontext.size(text), limit, "max_result_size")
        self._state.checkpoint = text
        self._state.changed()
        if on_a_loop():
            return _Checkpoint(self._state)
        run_blocking(self._state.flush())
        self._state.check()  # only now, so that a shutdown keeps the work that was just done
        return _Checkpoint(None)

    def file(self, name: str, *, media_type: str | None = None) -> files.File:
        """A new, empty file of this task. Write it with `open`, then return it."""
        return files.create(self._state.chunks, self.id, name, media_type)
