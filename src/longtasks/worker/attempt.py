"""One attempt, in the order of its life: it starts, runs, may be stopped, ends, and is stored.

Its bookkeeping runs on the store's loop, which no task can block. The task's code runs elsewhere,
in an executor, and so do `prepare` and `exited`, which call the host's tracing and logging.
"""

import asyncio
import contextlib
import contextvars
import logging
import random
from collections.abc import Callable, Mapping
from typing import Protocol

from opentelemetry import trace

from ..errors import Stopped
from ..model import endings, history
from ..model.endings import RETURNED, Ending, Exit, ExitKind
from ..model.records import Claim
from ..model.states import Stop
from ..model.views import error_text
from ..plumbing import exceptions
from ..plumbing.bridge import Reply
from ..plumbing.variables import unshare
from ..store import abandoned, attempts
from ..store.store import Store
from ..tasks import tracing
from ..tasks.attempt_state import current
from ..tasks.service import Service, patience_with_locks
from .executors.interface import Execution, Executor, KnownExit, error_behind
from .host import Host
from .incidents import Incident
from .reporter import Reporter
from .slots import Slot, Slots

log = logging.getLogger("longtasks.worker")

ABANDON_AFTER = 5.0  # seconds that code may take to stop


class Owner(Protocol):
    """The worker, as its attempts see it."""

    service: Service
    store: Store
    host: Host
    slots: Slots
    executors: Mapping[str, Executor]
    variables: contextvars.Context
    copyable: list[contextvars.ContextVar[object]]
    tracer: trace.Tracer | None
    claiming: bool

    def code_ended(self, attempt: "Attempt") -> None: ...
    def ending_stored(self, attempt: "Attempt") -> None: ...


class Attempt(Execution):
    _timer: asyncio.TimerHandle | None = None
    _reporter: Reporter | None = None
    _span: trace.Span | None = None
    _abandoned: asyncio.Future[None] | None = None  # done once the abandoning is stored
    _prepared = _ended = _unstorable = False

    def __init__(self, worker: Owner, claim: Claim) -> None:
        definition = worker.service.types[claim.name]
        super().__init__(claim, worker.service, definition)
        self._worker, self._thread = worker, worker.store.thread
        self._policy = definition.policy_with(claim.overrides)
        self.slot = Slot(claim.name, definition.in_child)
        self._variables = worker.variables.copy()
        self._variables.run(current.set, self)

    # It starts

    def start(self, now: float) -> None:
        worker, self._began = self._worker, now
        worker.slots.take(self.slot)
        variables = self._variables
        del self._variables  # they point back at this, and a cycle would keep the arguments
        if worker.service.hooks["started"] and not self.claim.woken:
            worker.host.spawn(self._after_hooks, variables)
        else:
            worker.executors[self.definition.executor].start(self, variables)

    def prepare(self) -> None:
        if not self._prepared:
            self._prepared = True
            if copied := self._worker.copyable:
                unshare(copied)
            if tracer := self._worker.tracer:
                self._span = tracing.start_span(tracer, self.service, self.claim)

    async def _after_hooks(self) -> None:
        try:
            self.prepare()
            await self._worker.host.task_started(self.claim.id)
        except BaseException as error:
            return self.exited(error)
        self._worker.executors[self.definition.executor].start(self, contextvars.copy_context())

    def code_begins(self) -> None:
        if self._policy.timeout:
            self._thread.post(self._start_timer, self._policy.timeout)

    def _start_timer(self, timeout: float) -> None:
        if self.stoppable and not self._timer:
            self._timer = self._thread.loop.call_later(timeout, self.stop, Stop.TIMEOUT)

    # It runs, and its code calls these from its own thread

    def nudge(self) -> None:
        self._thread.post(self._report_soon, None)

    async def flush(self, in_transaction: bool = False) -> None:
        """A child process tells whether its code is in a transaction, which we cannot see."""
        patience = patience_with_locks(self._worker.store, in_transaction or self.is_in_transaction)
        await self._ask(lambda reply: self._report_soon(reply, patience))

    def suspend(self, task_id: str, brief: bool) -> None:
        self.check()
        self._thread.post(self._worker.slots.suspend, self.slot, task_id, brief)

    async def resume(self, task_id: str, brief: bool, at_once: bool) -> None:
        slots = self._worker.slots
        await self._ask(lambda reply: slots.resume(self.slot, task_id, brief, reply, at_once))

    async def _ask(self, function: Callable[[Reply[None]], None]) -> None:
        reply: Reply[None] = Reply()
        self.waits.add(reply)
        self._thread.post(function, reply)
        try:
            await reply
        finally:
            self.waits.discard(reply)

    def _report_soon(self, flush: Reply[None] | None, patience: float = 0) -> None:
        if not self._ended:
            store = self._worker.store
            self._reporter = self._reporter or Reporter(store, self, lambda: self.stop(Stop.LOST))
            self._reporter.report_soon(flush, patience)
        elif flush:
            flush.give(None)

    # It may be stopped

    @property
    def stoppable(self) -> bool:
        """Also while it is being unloaded, since its code may ignore that."""
        return self.reason in (None, Stop.WAITING) and not (self.over or self._ended)

    def stop(self, reason: Stop) -> None:
        """The one way to end an attempt early."""
        if not self.stoppable:
            return
        self.reason = reason
        if self._timer:
            self._timer.cancel()
        if reason != Stop.SHUTDOWN:
            self._timer = self._thread.loop.call_later(ABANDON_AFTER, self._abandon)
        if interrupt := self.interrupt:
            interrupt()
        for reply in list(self.waits):
            if reply.loop is None:  # a thread that blocks in one of our calls
                reply.give(Stopped(reason.value))

    def _abandon(self) -> None:
        if self.over:  # only a slow log handler or exporter is left
            return
        log.warning(
            "Task %s %s has not stopped %g s after '%s'. It keeps its slot until it returns.",
            *(self.claim.name, self.claim.id, ABANDON_AFTER, self.reason),
            extra={"task_id": self.claim.id},
        )
        self._abandoned = self._thread.loop.create_future()
        self._tell_aside(Exit(ExitKind.ABANDONED))
        self._end(Exit(ExitKind.ABANDONED))
        if kill := self.kill:
            kill()

    # It ends

    def exited(self, how: Exit | BaseException) -> None:
        # A forced exit cancels every coroutine on the loop, before we have told any to stop.
        if isinstance(how, asyncio.CancelledError) and not self._worker.claiming:
            self.reason = self.reason or Stop.SHUTDOWN
        self.over, self.interrupt, self.task = True, None, None
        exit, variables, self.raised_in = self.exit_of(how), self.raised_in, None
        if (self._span or exit.kind != RETURNED) and not self._abandoned:
            (variables or contextvars.copy_context()).run(self._tell, exit, how)
        if isinstance(how, BaseException):
            exceptions.release(how)
        self._thread.post(self._code_ended, exit)

    def _tell(self, exit: Exit, how: Exit | BaseException) -> None:
        """Tells the host's traces, logs and error reports how it ended."""
        span, self._span = self._span, None
        try:
            ending = self._decide(exit, self._worker.store.now())
            incident = Incident.of(self.claim, exit, ending, error_behind(how))
            try:
                if incident:
                    incident.tell(captured=isinstance(how, KnownExit) and how.captured)
            finally:
                if span:
                    tracing.end_span(span, ending, incident.error if incident else None)
        except BaseException:  # whatever the host's code does, the ending must be stored
            with contextlib.suppress(Exception):
                log.exception("The end of task %s could not be reported.", self.claim.id)

    def _tell_aside(self, exit: Exit) -> None:
        variables = self._worker.variables.copy()
        self._thread.loop.run_in_executor(None, variables.run, self._tell, exit, exit)

    def _code_ended(self, exit: Exit) -> None:
        if self._abandoned:
            self._abandoned.add_done_callback(self._free_its_places)
        self._end(exit)
        if self._reporter:  # the slot is freed only once the ending waits to be written
            self._reporter.close(lambda: self._worker.code_ended(self))
            self._reporter = None  # a cycle would keep the arguments and the checkpoint
        else:
            self._worker.code_ended(self)

    def _free_its_places(self, _: object) -> None:
        claim = self.claim.id, self.claim.number
        self._worker.store.write_surely(abandoned.returned, claim, lambda _: None)

    def _end(self, exit: Exit) -> None:
        if not self._ended:
            self._ended = True
            if self._timer:
                self._timer.cancel()
            if self._reporter:
                self._reporter.close(lambda: self._store(exit))
            else:
                self._store(exit)

    # Its ending is stored

    def _decide(self, exit: Exit, now: float) -> Ending:
        return endings.decide(self.claim, exit, self.reason, self._policy, now, random.random())

    def _store(self, exit: Exit) -> None:
        claim, store = self.claim, self._worker.store
        ending = self._decide(exit, now := store.now())
        self._for_history = history.ended(claim, ending, self._began, now)
        report = self.take_report() if self.unreported else None
        logged, still_runs = self.lines_logged > 0, bool(self._abandoned)
        end = attempts.End(claim.id, claim.number, ending, report, logged, still_runs)
        size = None if report else len(exit.text or "")
        store.write_surely(attempts.end, end, self._stored, size=size)

    def _stored(self, answer: bool | Exception) -> None:
        if isinstance(answer, Exception) and not self._unstorable:
            self._unstorable = True
            error = error_text("invalid_result", "The outcome could not be stored.", repr(answer))
            self._tell_aside(Exit(ExitKind.GAVE_UP, error))
            return self._store(Exit(ExitKind.GAVE_UP, error))
        if answer is True:
            self._worker.store.unsaved.note(self._for_history)
        self._worker.ending_stored(self)
        if self._abandoned:
            self._abandoned.set_result(None)
