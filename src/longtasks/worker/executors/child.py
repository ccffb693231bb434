"""The main program of a child process. `process` is the other side."""

import contextlib
import contextvars
import functools
import inspect
import json
import os
import queue
import sys
import threading
import time
from collections import deque
from typing import IO, Any

from ...errors import Unavailable
from ...model import endings
from ...model.endings import Exit, ExitKind
from ...model.records import Claim
from ...plumbing import callables, exceptions, os_signals
from ...plumbing.bridge import Reply, run_blocking
from ...plumbing.origins import Declared, Location
from ...plumbing.system import Surroundings, keep_from_forks
from ...plumbing.variables import unshare
from ...tasks import failures, tracing
from ...tasks.attempt_state import current
from ...tasks.definition import Definition
from ...tasks.service import Service
from ..incidents import Incident, sentry
from ..reporter import REPORT_EVERY
from . import around, calls, child_imports
from .calls import Injected
from .child_logs import Forwarder
from .child_loop import ChildLoop
from .interface import Execution, error_behind
from .loop import cancel_on_stop
from .process import send


class _Parent:
    """The pipes to the worker."""

    def __init__(self) -> None:
        # Moved away from 0 and 1, where the task's own input and printing would meet them.
        self._incoming: IO[bytes] = keep_from_forks(open(os.dup(0), "rb"))  # noqa: SIM115
        self._outgoing: IO[bytes] = keep_from_forks(open(os.dup(1), "wb"))  # noqa: SIM115
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.orders: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.unreported: queue.SimpleQueue[_Execution] = queue.SimpleQueue()
        self.lock = threading.RLock()
        self._asked: deque[Reply[None]] = deque()
        for target in (self._listen, self._keep_reporting):
            threading.Thread(target=target, daemon=True).start()

    def _listen(self) -> None:
        for line in self._incoming:
            match json.loads(line):
                case ["answer", failure]:
                    self._asked.popleft().give(Unavailable(failure) if failure else None)
                case order:
                    self.orders.put(order)
        os._exit(1)

    def _keep_reporting(self) -> None:
        while True:
            self.unreported.get().report()
            time.sleep(REPORT_EVERY)

    def send(self, *message: object) -> None:
        with self.lock:
            send(self._outgoing, *message)

    def tell(self, *message: object) -> None:
        self.send("tell", *message)

    def ask(self, *message: object) -> Reply[None]:
        reply: Reply[None] = Reply()
        with self.lock:
            self._asked.append(reply)
            self.send("ask", *message)
        return reply


class _Execution(Execution):
    """Passes each call on to the attempt in the worker."""

    def __init__(
        self, claim: Claim, service: Service, definition: Definition, child: "_Child"
    ) -> None:
        super().__init__(claim, service, definition)
        self._child, self._parent, self.around = child, child.parent, child.around or ()

    def report(self) -> None:
        with self._parent.lock:
            while self.unreported and not self.over:
                self._parent.tell("absorb", self.export())

    def nudge(self) -> None:
        self._parent.unreported.put(self)

    async def flush(self) -> None:
        self.report()
        await self._parent.ask("flush", self.is_in_transaction)

    def suspend(self, task_id: str, brief: bool) -> None:
        self._parent.tell("suspend", task_id, brief)

    async def resume(self, task_id: str, brief: bool, at_once: bool) -> None:
        await self._parent.ask("resume", task_id, brief, at_once)

    def restore_retries(self) -> None:
        super().restore_retries()
        self._parent.tell("restore_retries")

    def code_begins(self) -> None:
        if self.definition.policy_with(self.claim.overrides).timeout:
            self._parent.tell("code_begins")

    def code_returned(self) -> None:
        super().code_returned()
        self._parent.tell("code_returned")

    def exited(self, how: Exit | BaseException) -> None:
        exit, error = self.exit_of(how), error_behind(how)
        variables, self.raised_in = self.raised_in or contextvars.copy_context(), None
        captured = variables.run(self._capture, exit, error)
        portrait = None if error is None else exceptions.portray(error)
        if isinstance(how, BaseException):
            exceptions.release(how)
        with contextlib.suppress(Exception):  # the task may have closed or replaced it
            sys.stdout.flush()
        with self._parent.lock:
            self.report()
            self.over = True
            self._child.answer(exit, portrait, captured, reusable=not self._child.loop.spoiled)

    def _capture(self, exit: Exit, error: BaseException | None) -> bool:
        """Only a Sentry in this process has the task's user, breadcrumbs and variables."""
        if exit.kind == ExitKind.RETURNED or self.reason or not sentry():
            return False
        policy = self.definition.policy_with(self.claim.overrides)
        ending = endings.decide(self.claim, exit, None, policy, time.time())
        incident = Incident.of(self.claim, exit, ending, error)
        return bool(incident and incident.capture())


def _run(execution: Execution, loop: ChildLoop) -> Exit:
    async def finish(value: object) -> Exit:
        cancel_on_stop(execution)
        return await calls.awaited(execution, value)

    async def body(execution: Execution, injected: Injected) -> Exit:
        begin = functools.partial(calls.call, execution, injected)
        return await finish(begin() if execution.definition.is_async else await loop.outside(begin))

    if around.needs_a_loop(execution):
        return loop.run(calls.with_dependencies(execution, None, body))
    execution.awaiter = lambda _, work: loop.run(callables.finished(work))
    with around.in_this_thread(execution):
        if callables.needs_a_loop(value := calls.call(execution, {})):
            execution.awaiter = None  # the loop is taken
            return loop.run(finish(value))
        return calls.returned(execution, value)


class _Child:
    def __init__(self) -> None:
        self.parent, self.loop = _Parent(), ChildLoop()
        sys.argv[:], self._settings, levels, self._around, self._started = self.parent.orders.get()
        self.around: list[Declared] | None = None  # until the hooks have been found
        self._logs = Forwarder(self.parent.send, levels)
        self._found: dict[str, tuple[Service, Definition]] = {}
        # What imports and `process_started` have set up, with which every attempt begins.
        self._variables, self._surroundings = contextvars.Context(), Surroundings()

    def serve(
        self, name: str, location: list[Any], fields: list[Any], clock: float, span: str | None
    ) -> None:
        claim = Claim(*fields)
        self._logs.task_id = claim.id
        try:
            service, definition = self._found.get(name) or self._load(name, Location(*location))
            if clock:
                run_blocking(service.open()).hold_clock(clock)
        except BaseException as error:
            exit = failures.exit_of(error, None)
            return self.answer(exit, exceptions.portray(error), False, reusable=False)
        execution = _Execution(claim, service, definition, self)
        self._variables.copy().run(self._attempt, execution, span)
        self._surroundings.restore()

    def _load(self, name: str, location: Location) -> tuple[Service, Definition]:
        started, find = [], child_imports.find_hook
        with self._logs.importing():
            service, _ = found = self._variables.run(child_imports.find_task, name, location)
            if self.around is None:
                self.around = [self._variables.run(find, *one) for one in self._around]
                started = [self._variables.run(find, *one) for one in self._started]
        if service.keywords != self._settings:
            service.configure(self._settings)
        for hook, _origin in started:
            if inspect.isawaitable(work := self._variables.run(hook)):
                self.loop.set_up(callables.finished(work), self._variables)
        self._found[name], self._surroundings = found, Surroundings()
        return found

    def _attempt(self, execution: Execution, span: str | None) -> None:
        try:
            unshare()
            current.set(execution)
            if span:
                tracing.continue_from(span)
            exit = _run(execution, self.loop)
        except BaseException as error:
            execution.exited(error)
        else:
            execution.exited(exit)

    def answer(
        self, exit: Exit, portrait: exceptions.Portrait | None, captured: bool, *, reusable: bool
    ) -> None:
        self._logs.task_id = None
        self.parent.send("exited", reusable, portrait, captured, *exit)


def main() -> None:
    # A supervisor may signal every process at once. The worker decides when we stop.
    os_signals.Listener(lambda *_: None).start()
    child = _Child()
    while (order := child.parent.orders.get()) != ["retire"]:
        child.serve(*order)
