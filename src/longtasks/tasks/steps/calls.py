"""The life that every step and wait shares: it begins, is reached, takes its turn and ends."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from ...model.endings import Exit, ExitKind
from ...model.names import check_step_name
from ...model.steps import StepKind, StepRow, StepStatus
from ...model.views import error_text
from ...plumbing import exceptions
from ...plumbing.bridge import on_a_loop
from ...plumbing.codec import Codec
from ...plumbing.durations import utc
from ...plumbing.threads import Threads
from ...store import control
from .. import failures
from ..attempt_state import AttemptState, current_step
from ..service import Service
from . import values
from .journal import Journal, invalid_step
from .order import Key
from .setbacks import Setbacks, StepFailed
from .unloading import Unloader

T = TypeVar("T")


class Calls:
    def __init__(self, state: AttemptState, service: Service) -> None:
        self._state, self._service = state, service
        self._journal = Journal(state, service)
        self._unloader = Unloader(state, self._journal)
        self._threads = Threads()
        self._unawaited: dict[Key, Coroutine[Any, Any, object]] = {}
        self._setbacks = Setbacks()
        self._raised: dict[Key, exceptions.Portrait] = {}
        self._abandoned: list[str] = []  # children of the steps that the code has just canceled
        self._mistake: Exit | None = None
        self._released = False
        self._checkpoints_at: dict[str, int] = {}

    def _begin(self, name: str, body: Callable[[Key], Awaitable[T]]) -> Coroutine[Any, Any, T]:
        state = self._state
        if outer := current_step.get(None):
            raise invalid_step(
                f"Step {name!r} is inside step {outer.name!r}, which a replay would skip. Call it "
                "from the task itself, or make the outer step a task type."
            )
        check_step_name(name)
        key = self._journal.next_key(name)
        first = self._checkpoints_at.setdefault(name, state.checkpoints_outside_steps)
        if first != state.checkpoints_outside_steps and state.has_read_saved:
            raise invalid_step(
                f"Step {name!r} comes again after a checkpoint, so a run that skips ahead would "
                "get an earlier round's result. Put the round's number in the step's name."
            )

        async def run() -> T:
            del self._unawaited[key]
            if state.unloaded:
                self._unloader.warn_if_left_behind(name)
            state.check()
            if self._unloader.closed:
                raise asyncio.CancelledError
            with self._unloader.call():
                self._journal.order.expect(key)
                try:
                    if self._unloader.side_by_side or self._abandoned:
                        await self._cancel_abandoned()
                    self._setbacks.went_on()
                    return await body(key)
                except asyncio.CancelledError:
                    if not (state.reason or state.over or self._released):
                        await self._canceled_by_the_code(key)
                    raise
                finally:
                    self._journal.order.leave(key)

        self._unawaited[key] = coroutine = run()
        return coroutine

    async def _cancel_abandoned(self) -> None:
        """Only now is a child canceled with its step. Had the attempt failed, a retry wants it."""
        if self._unloader.side_by_side and on_a_loop():
            await asyncio.sleep(0)  # a cancel that was asked for just before this call lands first
        if children := self._abandoned:
            self._abandoned = []
            await self._service.write(control.abandon, self._state.claim.id, children)

    async def _canceled_by_the_code(self, key: Key) -> None:
        if row := self._journal.row(key):
            self._setbacks.add(row, canceled=True, fresh=self._journal.is_fresh(row))
            self._abandoned += [row.child] if row.child else []
            await self._journal.give_up(row)

    async def _reach(self, key: Key, kind: StepKind) -> StepRow:
        row = await self._journal.reach(key, kind)
        if row.was_canceled:
            await self._turn(row)  # if it lost a race, it loses again and is canceled here
            if not row.again:  # so a timer canceled it, and the code has acted on that
                raise failures.WaitTimedOut(f"Step {row.name!r} was canceled before it ended.")
            self._journal.order.expect(key)
        return row

    async def _turn(self, row: StepRow) -> None:
        await self._journal.turn(row, side_by_side=self._unloader.side_by_side)
        self._state.check()  # only now, so that a shutdown keeps the work that was just done

    async def _result(self, row: StepRow, codec: Codec) -> Any:
        fresh = self._journal.is_fresh(row)
        await self._turn(row)
        if row.status == StepStatus.TIMED_OUT:
            raise failures.WaitTimedOut(
                f"Nothing came for {row.name!r} by {utc(row.until or 0):%F %T} UTC."
            )
        if row.status == StepStatus.FAILED:
            self._setbacks.add(row, canceled=False, fresh=fresh)
            # With no cause, since a replay would have none, and code might tell the two apart.
            raise StepFailed(self._state.claim.id, row, self._raised.pop(row.key, None))
        return values.decode(row, codec, self._state.chunks)

    # The end of the run

    async def finish_running(self) -> None:
        """Lets the steps that the code has left running end, or a retry would run beside them."""
        if not self._unloader.has_calls:
            return
        self._mistake, self._unloader.closed = self._never_awaited(), True
        await asyncio.sleep(0)  # for the code's own cancels to land
        self._released = True
        while self._unloader.is_active:
            self._unloader.release()
            await asyncio.sleep(0.005)

    def _never_awaited(self) -> Exit | None:
        forgotten = [
            f"Step {name!r}"
            for (name, _), call in self._unawaited.items()
            if inspect.getcoroutinestate(call) == inspect.CORO_CREATED
        ]
        for which in forgotten or ["A step"] * self._unloader.has_uncanceled_work:
            message = f"{which} was never awaited. Put `await` before the call, or cancel it."
            return Exit(ExitKind.GAVE_UP, error_text("invalid_step", message))
        return None

    def conclude(self, how: Exit | BaseException, exit: Exit) -> Exit:
        """The exit as the steps change it."""
        mistake, self._released = self._mistake or self._never_awaited(), True
        for call in self._unawaited.values():
            call.close()
        self._unloader.release()
        self._threads.close()
        if exit.kind == ExitKind.RETURNED and mistake:
            return mistake
        return exit if isinstance(how, Exit) else self._setbacks.apply(how, exit)
