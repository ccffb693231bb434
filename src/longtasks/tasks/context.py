"""What a task's code sees of its attempt."""

import logging
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterable
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, ParamSpec, Protocol, TypeVar, cast, overload
from zoneinfo import ZoneInfo

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypeForm

from ..errors import InvalidInput, TaskCanceled, TaskError, TaskFailed, explain, show
from ..plumbing import jsontext, nested
from ..plumbing.bridge import on_a_loop, run_blocking
from ..plumbing.durations import Duration, Time, seconds
from . import checkpoints, files
from .attempt_state import AttemptState, current_step
from .outputs import MOST_OUTPUTS

log = logging.getLogger("longtasks")

P = ParamSpec("P")
T = TypeVar("T")
R_co = TypeVar("R_co", covariant=True)
Later = Coroutine[Any, Any, T]
_TIME: TypeAdapter[datetime] = TypeAdapter(Time)


class Retry(Exception):
    """Raise it in a task to run again later, without using up a retry."""

    def __init__(self, after: Duration = 1) -> None:
        super().__init__(after)
        self.after = seconds(after)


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


class Followed(Protocol[R_co]):
    """A `Handle`."""

    def result_sync(self) -> R_co: ...


class Startable(Protocol[P, R_co]):
    """A task type, with or without options."""

    def enqueue_sync(self, /, *args: P.args, **kwargs: P.kwargs) -> Followed[R_co]: ...


def _awaitable_on_a_loop(call: Later[T]) -> Later[T]:
    """In a `def` there is nothing to await with, so the call blocks and gives its value."""
    return call if on_a_loop() else cast(Later[T], run_blocking(call))


class Context:
    """A task's optional first parameter. It is the same in all three executors.

    `id` is the task's, and the same in every attempt. `name` is the task type's. `attempt` counts
    from 1. `owner` is None for a task that has none.

    Await `step`, `sleep`, `receive`, `ask` and `wait` in an `async def`. In a `def` they block, and
    their `_sync` forms do the same with the right types.
    """

    def __init__(self, state: AttemptState) -> None:
        self._state = state
        self.id: str = state.claim.id
        self.name: str = state.claim.name
        self.attempt: int = state.claim.attempt
        self.owner: str | None = state.claim.owner

    @cached_property
    def saved(self) -> Any:
        """The last checkpoint of an earlier attempt, or from before a wait; or None.

        It comes back as plain JSON values, but a secret stays a secret.
        """
        self._state.has_read_saved = True
        return checkpoints.decode(self._state.claim.saved)

    @property
    def scheduled_for(self) -> datetime | None:
        """A run's due time, in its job's zone. None for a task that no job started."""
        if not self._state.claim.scheduled_for:
            return None
        moment, zone = self._state.claim.scheduled_for.split()
        return datetime.fromisoformat(moment).astimezone(ZoneInfo(zone))

    @property
    def stopping(self) -> str | None:
        """Why the attempt must end: canceled, timeout, shutdown, lost or waiting. Else None."""
        return self._state.reason and self._state.reason.value

    def check(self) -> None:
        """Raises `Stopped` once the attempt must end. So do `progress`, `emit` and `checkpoint`."""
        self._state.check()

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Never blocks. The latest value is stored, at most 20 times a second."""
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
        if not state.is_muted:
            state.progress = done, total, message if message is None else str(message)
            state.changed()

    def log(self, message: object) -> None:
        """Adds a line for admins. An attempt keeps its last 200, of 500 characters each."""
        if not self._state.is_muted:
            self._state.log_line(str(message))

    def emit(self, value: Any) -> None:
        """Sends a piece of output to the client, in order and before the result.

        An attempt's output and result share `max_result_size`, in at most 500,000 pieces.
        """
        self._state.check()
        if self._state.is_muted:
            return
        if self._state.emitted >= MOST_OUTPUTS:
            raise TaskError(
                f"The task's output is over the limit of {MOST_OUTPUTS:,} pieces. Put more in "
                "each, or return a file.",
                code="invalid_result",
            )
        try:
            text = jsontext.encode(nested.listed(value))
            self._state.spend("The task's output", text)
        except InvalidInput as error:
            raise TaskError(str(error), code="invalid_result") from None
        self._state.outputs.add(text)
        self._state.emitted += 1
        self._state.has_spoken = True
        self._state.changed()

    def checkpoint(self, state: Any) -> Awaitable[None]:
        """Stores JSON that the next attempt finds in `saved`.

        It is durable, with all output before it, on return in a `def` and once awaited in an `async
        def`. A forgotten `await` logs a warning.
        """
        text, limit = checkpoints.encode(state), self._state.max_result_size
        jsontext.check_size("The checkpoint", jsontext.size(text), limit, "max_result_size")
        self._state.checkpoints_outside_steps += not current_step.get(None)
        if not self._state.is_muted:  # or a replay would take it back to an earlier one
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

    # Steps and waits. Each is awaited in an `async def`, and blocks in a `def`. The `_sync` forms
    # do the same as the latter, and have its types.

    @overload
    def step(
        self, name: str, function: Startable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Later[T]: ...
    @overload
    def step(
        self, name: str, function: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> Later[T]: ...
    @overload
    def step(
        self, name: str, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Later[T]: ...
    def step(self, name: str, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Runs a function, or a task type as a child, once. Replays get its stored result.

        A function's value goes through JSON and its return annotation, the first time too; with no
        annotation, you get plain JSON values. A `def` does not block the loop.

        A task type may have `options(...)`. The child has its own retries, limit and executor.
        """
        return _awaitable_on_a_loop(self._state.steps().step(name, function, args, kwargs, self))

    def sleep(
        self, name: str, duration: Duration | None = None, *, until: datetime | str | None = None
    ) -> Later[None]:
        """Waits, holding nothing. The deadline is fixed when the call is first reached.

        A sleep of a second or less stays in memory.
        """
        if (duration is None) == (until is None):
            raise InvalidInput(f"Sleep {show(name)} needs a duration or `until`. Give one of them.")
        try:
            moment = None if until is None else _TIME.validate_python(until).timestamp()
        except ValidationError as error:
            raise InvalidInput(f"Sleep {show(name)}: until: {explain(error.errors())}") from None
        return _awaitable_on_a_loop(self._state.steps().sleep(name, seconds(duration or 0), moment))

    def receive(self, name: str, type: TypeForm[T], timeout: Duration | None = None) -> Later[T]:
        """Waits for the next signal of this name, which only Python code and admins can send.

        It raises `TimeoutError` after `timeout`.
        """
        return self._receive(name, type, timeout, None)

    def ask(
        self, name: str, type: TypeForm[T], prompt: str = "", timeout: Duration | None = None
    ) -> Later[T]:
        """Like `receive`, but the task's own client is shown the question and may answer it."""
        return self._receive(name, type, timeout, jsontext.clean(str(prompt or name), 4000))

    def _receive(
        self, name: str, type: object, timeout: Duration | None, prompt: str | None
    ) -> Later[Any]:
        limit = None if timeout is None else seconds(timeout)
        return _awaitable_on_a_loop(self._state.steps().receive(name, type, limit, prompt))

    @overload
    def wait(
        self, handles: Iterable[Followed[T]], return_exceptions: Literal[False] = False
    ) -> Later[list[T]]: ...
    @overload
    def wait(
        self, handles: Iterable[Followed[T]], return_exceptions: bool
    ) -> Later[list[T | TaskFailed | TaskCanceled]]: ...
    def wait(self, handles: Iterable[object], return_exceptions: bool = False) -> Any:
        """The tasks' results, in order, once all have ended. It holds nothing meanwhile.

        It raises for the first that did not succeed, or with `return_exceptions` puts the errors in
        the list.
        """
        return _awaitable_on_a_loop(self._state.steps().wait(list(handles), return_exceptions))

    @overload
    def step_sync(
        self, name: str, function: Startable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T: ...
    @overload
    def step_sync(
        self, name: str, function: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> T: ...
    @overload
    def step_sync(
        self, name: str, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T: ...
    def step_sync(self, name: str, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        return _blocked(self.step(name, function, *args, **kwargs))

    def sleep_sync(
        self, name: str, duration: Duration | None = None, *, until: datetime | str | None = None
    ) -> None:
        _blocked(self.sleep(name, duration, until=until))

    def receive_sync(self, name: str, type: TypeForm[T], timeout: Duration | None = None) -> T:
        return _blocked(self.receive(name, type, timeout))

    def ask_sync(
        self, name: str, type: TypeForm[T], prompt: str = "", timeout: Duration | None = None
    ) -> T:
        return _blocked(self.ask(name, type, prompt, timeout))

    @overload
    def wait_sync(
        self, handles: Iterable[Followed[T]], return_exceptions: Literal[False] = False
    ) -> list[T]: ...
    @overload
    def wait_sync(
        self, handles: Iterable[Followed[T]], return_exceptions: bool
    ) -> list[T | TaskFailed | TaskCanceled]: ...
    def wait_sync(self, handles: Iterable[Followed[Any]], return_exceptions: bool = False) -> Any:
        return _blocked(self.wait(handles, return_exceptions))


def _blocked(call: Later[T]) -> T:
    if on_a_loop():
        call.close()
        raise TaskError(
            "A _sync call would block the event loop. Await the plain form instead.",
            code="invalid_step",
        )
    return cast(T, call)
