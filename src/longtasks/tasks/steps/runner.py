"""What `ctx.step`, `sleep`, `receive`, `ask` and `wait` do in one run of a task's code."""

import functools
import inspect
import json
import sys
import traceback
from collections.abc import Callable, Coroutine
from typing import Any

from ...errors import Conflict, InvalidInput, TaskCanceled, TaskError, TaskFailed, no_such_task
from ...model.endings import ExitKind
from ...model.names import is_id
from ...model.records import TaskRow
from ...model.states import Status
from ...model.steps import StepKind, StepRow, StepStatus
from ...plumbing import callables, exceptions, jsontext
from ...plumbing.bridge import Reply, blocking
from ...plumbing.codec import Codec
from ...store import control, keys, links, reads, signals, steps
from .. import failures, operations
from ..attempt_state import AttemptState, RunningStep, current_step
from ..context import Context, Retry
from ..definition import Definition
from ..handles import Handle, Starter, result_of
from ..service import Service
from ..signature import encode_result
from . import functions, values
from .calls import Calls
from .journal import invalid_step
from .order import Key
from .setbacks import StepFailed

_IN_MEMORY = 1.0  # seconds; a sleep this short is not worth a replay
_AT_ONCE = 500  # results that `wait` reads together
_WAIT = "(wait)"


class StepRunner(Calls):
    def __init__(self, state: AttemptState, service: Service, definition: Definition) -> None:
        super().__init__(state, service)
        self._definition = definition

    # ctx.step

    def step(
        self, name: str, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], ctx: Context
    ) -> Coroutine[Any, Any, Any]:
        self._setbacks.made_up_for(sys.exception())
        if isinstance(function, Starter):
            return self._begin(name, lambda key: self._child(key, function, args, kwargs, ctx))
        if inspect.iscoroutine(function):
            function.close()
        if not callable(function):
            raise invalid_step(
                f"Step {name!r} was given a value of type {type(function).__name__}. "
                "Pass the function and its arguments without calling it: "
                "ctx.step(name, function, *args)."
            )
        bound = functools.partial(function, *args, **kwargs)
        return self._begin(name, lambda key: self._function(key, function, bound))

    async def _function(self, key: Key, function: Any, bound: Callable[[], object]) -> Any:
        codec = values.codec_for(key[0], function)
        row = await self._reach(key, StepKind.FUNCTION)
        if row.child and row.is_open:  # a deploy has made a function of a child that has begun
            row = await self._child_ended(row)
        elif not row.is_done:
            with self._unloader.working(row):
                in_a_thread = not (blocking.get() or callables.is_async(function))
                work = self._run_and_save(row, codec, bound, in_a_thread=in_a_thread)
                row = await (functions.to_its_end(work) if in_a_thread else work)
        return await self._result(row, codec)

    async def _run_and_save(
        self, row: StepRow, codec: Codec, bound: Callable[[], object], *, in_a_thread: bool
    ) -> StepRow:
        journal = self._journal
        row = row._replace(kind=StepKind.FUNCTION, started_at=journal.now(), child=None)
        token = current_step.set(RunningStep(row.name, row.occurrence))
        handling = sys.exception()
        try:
            value = await functions.call(self._state, self._threads if in_a_thread else None, bound)
            try:
                journal.check_room(row.name, text := encode_result(codec, value))
            except InvalidInput as error:
                raise TaskError(f"Step {row.name!r}: {error}", code="invalid_result") from error
            row = journal.ended(row, StepStatus.SUCCEEDED, text)
        except Retry:
            raise
        except Exception as error:
            self._state.check()  # what goes wrong after a stop is the stop's doing
            exit = failures.exit_of(
                error, self._definition.options.retry_on, "A step", self._state.secrets
            )
            row = self._failed(row, exit.text or "", final=exit.kind == ExitKind.GAVE_UP)
            self._raised[row.key] = exceptions.portray(error)
            exceptions.release(error, handling)
        finally:
            current_step.reset(token)
        return await journal.save(row)

    def _failed(self, row: StepRow, error: str, *, final: bool, at: float | None = None) -> StepRow:
        text = jsontext.dump(json.loads(error) | {"final": final})
        return self._journal.ended(row, StepStatus.FAILED, text, at)

    async def _child(
        self, key: Key, starter: Starter[..., Any], args: Any, kwargs: Any, ctx: Context
    ) -> Any:
        row = await self._reach(key, StepKind.TASK)
        if row.again and row.child:  # the same child, whose own finished steps stay done
            row = row._replace(
                child=await self._service.write(control.retry_child, ctx.id, row.child)
            )
        if not (row.is_done or row.child):
            # The key finds the child again if a crash comes before its id is stored.
            own_key = starter._options.key or jsontext.digest(ctx.id, key)
            try:
                child = (await starter.options(parent=ctx, key=own_key).enqueue(*args, **kwargs)).id
            except keys.KeyReused as reused:
                if starter._options.key:
                    raise
                child = reused.task_id
            row = row._replace(kind=StepKind.TASK, child=child)
        if not row.is_done:
            row = await self._child_ended(row)
        return await self._result(row, starter._definition.signature.result)

    async def _child_ended(self, row: StepRow) -> StepRow:
        assert row.child
        await self._until_ended(row, [row.child])
        child = await operations.get(self._service, row.child, even_if_expired=True)
        if child.result:
            try:
                self._journal.check_room(row.name, child.result)
            except InvalidInput as error:
                raise invalid_step(str(error)) from None
            return await self._journal.save(
                self._journal.ended(row, StepStatus.SUCCEEDED, child.result, child.finished_at)
            )
        await self._service.write(links.mark_seen, self._state.claim, [child.id])
        retry_on = self._definition.options.retry_on
        final = bool(retry_on) and not issubclass(StepFailed, retry_on or ())
        return await self._journal.save(
            self._failed(row, child.error or "", final=final, at=child.finished_at)
        )

    async def _until_ended(self, row: StepRow, ids: list[str]) -> None:
        journal = self._journal
        if row.is_open and row.number in journal.awaiting:  # so there is no need to ask
            await self._unloader.wait(row)
        while True:
            save = await journal.prepare(row := _opened(row))
            try:
                ended = await self._service.write(steps.await_tasks, save, ids)
            except Conflict as error:
                raise invalid_step(str(error)) from None
            journal.require(ended is not None)
            journal.saved(save)
            if ended:
                return
            await self._unloader.wait(row)

    # ctx.wait

    def wait(self, handles: list[Any], return_exceptions: bool) -> Coroutine[Any, Any, list[Any]]:
        for wrong in (handle for handle in handles if not isinstance(handle, Handle)):
            raise invalid_step(
                f"ctx.wait was given a value of type {type(wrong).__name__}. "
                "Pass what enqueue() returns."
            )
        ids = [handle.id for handle in handles]
        return self._begin(_WAIT, lambda key: self._wait(key, ids, return_exceptions))

    async def _wait(self, key: Key, ids: list[str], return_exceptions: bool) -> list[Any]:
        """The results stay with their tasks, which are kept for as long as this one may run."""
        row, service = await self._reach(key, StepKind.TASKS), self._service
        for bad in (id for id in ids if not is_id(id)):
            raise no_such_task(bad)
        if not row.is_done:
            await self._until_ended(row, ids)
        while (tasks := await self._finished(ids)) is None:  # an admin has retried one since
            await self._until_ended(_opened(row)._replace(status=StepStatus.CANCELED), ids)
            row = _opened(row)
        if not row.is_done:
            last = max((task.finished_at or 0 for task in tasks), default=None)
            row = await self._journal.save(self._journal.ended(row, StepStatus.SUCCEEDED, at=last))
        await self._turn(row)
        if failed := [task.id for task in tasks if task.status == Status.FAILED]:
            await service.write(links.mark_seen, self._state.claim, failed)
        results = []
        for task in tasks:
            try:
                results.append(result_of(service, task))
            except (TaskFailed, TaskCanceled) as error:
                if not return_exceptions:
                    raise
                results.append(error)
        return results

    async def _finished(self, ids: list[str]) -> list[TaskRow] | None:
        tasks = []
        for first in range(0, len(ids), _AT_ONCE):
            part = ids[first : first + _AT_ONCE]
            for id, task in zip(
                part, await self._service.read(reads.get_even_if_expired, part), strict=True
            ):
                if not task:
                    raise no_such_task(id)
                if not task.finished:
                    return None
                tasks.append(task)
        return tasks

    # ctx.sleep

    def sleep(self, name: str, seconds: float, until: float | None) -> Coroutine[Any, Any, None]:
        return self._begin(name, lambda key: self._sleep(key, seconds, until))

    async def _sleep(self, key: Key, seconds: float, until: float | None) -> None:
        row, journal = await self._reach(key, StepKind.SLEEP), self._journal
        if not (row.is_done or row.is_open):
            deadline = row.until or until or journal.now() + seconds
            row = await journal.save(_opened(row)._replace(until=deadline))
        while not row.is_done:
            if (left := (row.until or 0) - journal.now()) <= 0:
                row = await journal.save(journal.ended(row, StepStatus.SUCCEEDED, at=row.until))
            elif left <= _IN_MEMORY and not self._service.store.stepped:
                with self._unloader.working(row):
                    await Reply[None]().within(left, None)
            else:
                await self._unloader.wait(row)
        await self._turn(row)

    # ctx.receive and ctx.ask

    def receive(
        self, name: str, type: Any, timeout: float | None, prompt: str | None
    ) -> Coroutine[Any, Any, Any]:
        """With a prompt, it is a question."""
        return self._begin(name, lambda key: self._receive(key, type, timeout, prompt))

    async def _receive(self, key: Key, type: Any, timeout: float | None, prompt: str | None) -> Any:
        journal, codec = self._journal, values.codec_of(key[0], type)
        row = await self._reach(key, StepKind.SIGNAL if prompt is None else StepKind.QUESTION)
        if not row.is_done:
            if row.details is None and timeout is not None:
                row = row._replace(until=journal.now() + timeout)
            row = values.describe(_opened(row), codec, prompt)
        while not row.is_done:
            overdue = row.until and row.until <= journal.now()  # before the look, or one is missed
            save = await journal.prepare(row)
            journal.require(signal := await self._service.write(signals.wait_for, save))
            journal.saved(save)
            if isinstance(signal, signals.Unread) and signal.sent_at <= (
                row.until or signal.sent_at
            ):
                row = await self._take(row, codec, signal)
            elif overdue or signal is not True:
                row = await journal.save(journal.ended(row, StepStatus.TIMED_OUT, at=row.until))
            else:
                await self._unloader.wait(row)
        return await self._result(row, codec)

    async def _take(self, row: StepRow, codec: Codec, signal: signals.Unread) -> StepRow:
        journal = self._journal
        try:
            journal.check_room(row.name, text := values.accept(codec, signal.value))
            new = journal.ended(row, StepStatus.SUCCEEDED, text, signal.sent_at)
        except InvalidInput as error:
            new = values.refused(row, str(error))
        except Exception as error:  # a validator's own slip must not let a sender fail the task
            self._state.log_line("".join(traceback.format_exception(error)))
            new = values.refused(row, f"Checking it raised {type(error).__name__}.")
        if new.is_done:  # first its turn: if it loses a race, the signal must stay unread
            await self._turn(new)
        save = await journal.prepare(new)
        if await self._service.write(signals.take, save, signal.key):
            return journal.saved(save)
        journal.order.expect(row.key)
        return row


def _opened(row: StepRow) -> StepRow:
    return row._replace(status=StepStatus.WAITING, finished_at=None, again=False, value=None)
