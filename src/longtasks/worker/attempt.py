"""One attempt, from its claim to its end.

Its bookkeeping runs on the store's loop, which no task can block. Only the task's own code runs
elsewhere: on the application's loop, in a thread, or in a child process.
"""

import asyncio
import concurrent.futures
import contextvars
import inspect
import json
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .. import callables, telemetry
from ..bridge import Reply, run_blocking
from ..context import AttemptState, current
from ..errors import Stopped, printable
from ..store import attempts, strays
from ..system import ProcessTree
from ..values import Claim, Ending, Report
from ..views import error_text
from . import outcomes, processes
from .outcomes import Outcome
from .reporter import Reporter
from .slots import Slot

if TYPE_CHECKING:
    from .worker import Worker

log = logging.getLogger("longtasks.worker")

ABANDON_AFTER = 5.0  # seconds that code may take to stop
REFUSAL_PATIENCE = 600  # seconds for a rolling deploy to bring a worker that accepts the arguments


class Attempt(AttemptState):
    _interrupt: Callable[[], object] | None = None  # makes the code notice that it must stop
    _child: ProcessTree | None = None  # while it runs this attempt
    _timer: asyncio.TimerHandle | None = None
    _reporter: Reporter | None = None
    _stray: asyncio.Future[None] | None = None  # once abandoned; done when that is stored
    _ended = _unwritable = _child_is_spoiled = False
    _span: Any = None

    def __init__(self, worker: "Worker", claim: Claim) -> None:
        super().__init__(claim, worker.service, worker.settings.max_result_size)
        self._worker, self._thread = worker, worker.store.thread
        self.definition = worker.service.types[claim.name]
        self._options = self.definition.options
        if claim.overrides:
            self._options = self._options.model_copy(update=json.loads(claim.overrides))
        self.slot = Slot(claim.name, self.definition.in_process)

    # Starting

    def start(self) -> None:
        worker = self._worker
        worker.slots.take(self.slot)
        variables = worker.variables.copy()
        variables.run(current.set, self)
        if worker.tracer:
            self._span = telemetry.start_span(worker.tracer, self.claim, variables)
        needs_loop = self.definition.signature.dependencies or worker.service.hooks["started"]
        if self._options.executor == "async" or needs_loop:
            worker.host.spawn(self._run_on_loop, variables)
        else:
            self._in_thread(variables, {}, self._came_back)

    async def _run_on_loop(self) -> None:
        worker, dependencies = self._worker, self.definition.signature.dependencies
        try:
            if worker.service.hooks["started"]:
                await worker.host.task_started(self.claim.id)
            self._cancel_on_stop()
            if dependencies and not self.definition.in_process:
                self._code_begins()
                async with outcomes.Teardown() as stack:
                    outcome = await self._call(await dependencies.solve(stack, worker.host.app))
            else:
                outcome = await self._call({})
        except _LeftToThread:
            return
        except BaseException as error:  # even SystemExit, which would end the loop
            outcome = outcomes.of_exception(error)
            self._notice_forced_exit(error)
        self._came_back(outcome)

    def _notice_forced_exit(self, error: BaseException) -> None:
        """A forced exit cancels every coroutine on the loop, before we have told any to stop."""
        if isinstance(error, asyncio.CancelledError) and not self._worker.claiming:
            self.reason = self.reason or "shutdown"

    def _cancel_on_stop(self) -> None:
        task = asyncio.current_task()
        assert task
        task.set_name(self.definition.label)
        self._interrupt = lambda: task.get_loop().call_soon_threadsafe(self._cancel, task)
        self.check()

    def _cancel(self, task: asyncio.Task[Any]) -> None:
        if self._interrupt:  # not once the code has returned, or a dependency's teardown is cut
            task.cancel()

    async def _call(self, injected: dict[str, Any]) -> Outcome:
        signature = self.definition.signature
        if self._options.executor == "async":
            values = outcomes.arguments(signature, self)
            self._code_begins()
            try:
                value = self.definition.function(**values, **injected)
                if self.definition.is_async:
                    value = await value
                if value is not None:
                    value = await callables.finished(value)
            finally:
                self._interrupt = None
            return outcomes.result(signature, self, value)
        self._interrupt = None
        future: concurrent.futures.Future[Outcome | BaseException] = concurrent.futures.Future()
        future.set_running_or_notify_cancel()
        self._in_thread(contextvars.copy_context(), injected, future.set_result)
        try:
            answer = await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            # The loop is closing under a thread that runs on, and its task must stay its own.
            future.add_done_callback(lambda done: self._came_back(done.result()))
            raise _LeftToThread from None
        if isinstance(answer, BaseException):
            raise answer
        return answer

    def _in_thread(
        self,
        variables: contextvars.Context,
        injected: dict[str, Any],
        then: Callable[[Outcome | BaseException], None],
    ) -> None:
        def work() -> None:
            call = self._call_in_child if self.definition.in_process else self._call_in_thread
            try:
                answer: Outcome | BaseException = variables.run(call, injected)
            except BaseException as error:
                answer = error
            then(answer)

        try:
            self._worker.threads.run(work)
        except RuntimeError as error:  # the system has no thread to give
            then(error)

    def _call_in_thread(self, injected: dict[str, Any]) -> Outcome:
        self.check()
        values = outcomes.arguments(self.definition.signature, self)
        self._code_begins()
        value = self.definition.function(**values, **injected)
        if value is not None:
            value = (
                self._await(value) if callables.needs_a_loop(value) else callables.drained(value)
            )
        return outcomes.result(self.definition.signature, self, value)

    def _await(self, work: Any) -> Any:
        """Blocks this thread while the application's loop awaits what a `def` returned."""
        answer: concurrent.futures.Future[Any] = concurrent.futures.Future()

        async def finish() -> None:
            try:
                self._cancel_on_stop()
                answer.set_result(await callables.finished(work))
            except BaseException as error:
                if inspect.iscoroutine(work):  # if it never began, Python would warn of that
                    work.close()
                self._notice_forced_exit(error)
                answer.set_exception(error)
            finally:
                self._interrupt = None

        self._worker.host.spawn(finish, contextvars.copy_context())
        return answer.result()

    def _call_in_child(self, injected: dict[str, Any]) -> Outcome:
        self.check()
        pool = self._worker.processes
        child = pool.take()
        self._child, self._interrupt = child, child.kill
        outcome = None
        try:
            self.check()
            outcome = pool.run(child, self.definition, self.claim, self._hear)
        finally:
            self._child = self._interrupt = None
            # With a reason, a kill may be on its way.
            if outcome and not (self.reason or self._child_is_spoiled):
                pool.put_back(child)
            else:
                code = child.close()
        return outcome or processes.died(code)

    def _hear(self, kind: str, *details: Any) -> bool:
        """Does what the child's `AttemptState` asks for. True if the child awaits an answer."""
        if kind == "begins":
            self._code_begins()
        elif kind == "returned":  # a kill now would cut a teardown short, and undo a success
            self._interrupt = None
        elif kind == "spoiled":
            self._child_is_spoiled = True
        elif kind == "report":
            self.absorb(*details)
        elif kind == "suspend":
            self.suspend(*details)
        elif kind == "resume":
            run_blocking(self.resume(details[0], details[1], at_once=details[2]))
        elif kind == "flush":
            run_blocking(self.flush())
        return kind in ("resume", "flush")

    def _code_begins(self) -> None:
        """The timeout counts from here, so that starting a child process does not use it up."""
        if self._options.timeout:
            self._thread.post(self._start_timer, self._options.timeout)

    def _start_timer(self, timeout: float) -> None:
        if self.stoppable and not self._timer:
            self._timer = self._thread.loop.call_later(timeout, self.stop, "timeout")

    # Running

    def nudge(self) -> None:
        self._thread.post(self._report_soon, None)

    async def flush(self) -> None:
        await self._ask(self._report_soon)

    def suspend(self, task_id: str, name: str) -> None:
        self.check()
        self._thread.post(self._worker.slots.suspend, self.slot, task_id, name)

    async def resume(self, task_id: str, name: str, *, at_once: bool) -> None:
        slots = self._worker.slots
        await self._ask(lambda reply: slots.resume(self.slot, task_id, name, reply, at_once))

    async def _ask(self, function: Callable[[Reply[None]], None]) -> None:
        reply: Reply[None] = Reply()
        self.waits.add(reply)
        self._thread.post(function, reply)
        try:
            await reply
        finally:
            self.waits.discard(reply)

    def _report_soon(self, flush: Reply[None] | None) -> None:
        if not self._ended:
            store = self._worker.store
            self._reporter = self._reporter or Reporter(store, self, lambda: self.stop("lost"))
            self._reporter.report_soon(flush)
        elif flush:
            flush.give(None)

    # Stopping

    @property
    def stoppable(self) -> bool:
        return not (self.reason or self._ended)

    def stop(self, reason: str) -> None:
        """The one way to end an attempt early: canceled, timeout, shutdown or lost."""
        if not self.stoppable:
            return
        self.reason = reason
        if self._timer:
            self._timer.cancel()
        if reason != "shutdown":
            self._timer = self._thread.loop.call_later(ABANDON_AFTER, self._abandon)
        if interrupt := self._interrupt:
            interrupt()
        for reply in list(self.waits):
            if reply.loop is None:  # a thread that blocks in one of our calls
                reply.give(Stopped(reason))

    def _abandon(self) -> None:
        log.warning(
            "Task %s %s has not stopped %g s after %r. It keeps its slot until it returns.",
            *(self.claim.name, self.claim.id, ABANDON_AFTER, self.reason),
            extra={"task_id": self.claim.id},
        )
        self._stray = self._thread.loop.create_future()
        self._end(Outcome("abandoned"))
        if child := self._child:
            child.kill()

    # Ending

    def _came_back(self, answer: Outcome | BaseException) -> None:
        self.over = True
        outcome = answer if isinstance(answer, Outcome) else outcomes.of_exception(answer)
        self._thread.post(self._returned, outcome)

    def _returned(self, outcome: Outcome) -> None:
        if self._stray:
            self._stray.add_done_callback(lambda _: self._clear_stray())
        self._end(outcome)
        if self._reporter:  # the slot is freed only once the ending waits to be written
            self._reporter.close(lambda: self._worker.release(self))
        else:
            self._worker.release(self)

    def _clear_stray(self) -> None:
        attempt = self.claim.id, self.claim.attempt
        self._worker.store.write_surely(strays.returned, attempt, lambda _: None)

    def _end(self, outcome: Outcome) -> None:
        if self._ended:
            return
        self._ended = True
        if self._timer:
            self._timer.cancel()
        if self._reporter:
            self._reporter.close(lambda: self._write(outcome))
        else:
            self._write(outcome)

    def _write(self, outcome: Outcome) -> None:
        report: Report | None = self.take_report() if self.unreported else None
        ending = Ending(
            self.claim.id,
            self.claim.attempt,
            *self._decide(outcome),
            report,
            self.lines_logged > 0,
            bool(self._stray),
        )
        if ending.outcome in ("failed", "timeout"):
            error = json.loads(ending.error or "")
            log.log(
                logging.INFO if outcome.kind == "failed" else logging.WARNING,
                "Task %s %s failed in attempt %d%s: %s",
                *(self.claim.name, self.claim.id, self.claim.attempt),
                " and will be retried" if ending.again_at else "",
                printable(error["detail"] if outcome.kind == "raised" else error["message"]),
                extra={"task_id": self.claim.id},
            )
        if self._span:
            telemetry.end_span(self._span, ending.outcome)
        self._worker.store.write_surely(attempts.end, ending, self._written)

    def _decide(self, outcome: Outcome) -> tuple[str, str | None, str | None, float | None]:
        """The ending's outcome, result, error, and when the task runs again."""
        kind, text = outcome.kind, outcome.text
        if kind == "succeeded":  # even if it was told to stop: the work is done
            return kind, text, None, None
        now = self._worker.store.now()
        if self.reason == "timeout":
            message = f"The task ran longer than its timeout of {self._options.timeout:g} s."
            detail = json.loads(text)["detail"] if text and kind == "raised" else None
            text = error_text("timeout", message, detail)
        elif self.reason:
            return "crashed" if self.reason == "lost" else self.reason, None, None, None
        elif kind == "crashed":
            return kind, None, text, None
        elif kind == "retry":
            return kind, None, None, now + outcome.after
        elif kind == "refused" and (waited := now - self.claim.due_since) < REFUSAL_PATIENCE:
            return kind, None, text, now + min(max(waited / 2, 1), 30)
        retryable = kind != "abandoned" if self.reason else kind == "raised"
        again = retryable and self.claim.failures < self._options.retries
        again_at = now + self._options.backoff(self.claim.failures) if again else None
        return self.reason or "failed", None, text, again_at

    def _written(self, answer: bool | Exception) -> None:
        if isinstance(answer, Exception) and not self._unwritable:
            self._unwritable = True
            error = error_text("invalid_result", "The outcome could not be stored.", repr(answer))
            return self._write(Outcome("failed", error))
        self._worker.forget(self)
        if self._stray:
            self._stray.set_result(None)


class _LeftToThread(BaseException):
    """The thread will end the attempt itself."""
