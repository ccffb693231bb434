"""The main program of a child process. `process` is the other side."""

import contextlib
import contextvars
import functools
import importlib
import importlib.machinery
import json
import os
import queue
import sys
import threading
import time
from collections import deque
from types import ModuleType
from typing import IO, Any

from ...errors import ConfigError, Unavailable
from ...model.endings import Exit
from ...model.records import Claim
from ...plumbing import callables, os_signals
from ...plumbing.bridge import Reply, run_blocking
from ...plumbing.origins import Location, look_up
from ...plumbing.system import keep_from_forks
from ...tasks import failures
from ...tasks.attempt_state import current
from ...tasks.definition import Definition
from ...tasks.service import Service, services
from ..reporter import REPORT_EVERY
from . import calls
from .calls import Injected
from .child_loop import ChildLoop
from .interface import Execution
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
        self,
        claim: Claim,
        service: Service,
        definition: Definition,
        parent: _Parent,
        loop: ChildLoop,
    ) -> None:
        super().__init__(claim, service, definition)
        self._parent, self._loop = parent, loop

    def report(self) -> None:
        with self._parent.lock:
            if self.unreported and not self.over:
                self._parent.tell("absorb", self.export())

    def nudge(self) -> None:
        self._parent.unreported.put(self)

    async def flush(self) -> None:
        self.report()
        await self._parent.ask("flush")

    def suspend(self, task_id: str, name: str) -> None:
        self._parent.tell("suspend", task_id, name)

    async def resume(self, task_id: str, name: str, at_once: bool) -> None:
        await self._parent.ask("resume", task_id, name, at_once)

    def restore_retries(self) -> None:
        super().restore_retries()
        self._parent.tell("restore_retries")

    def code_begins(self) -> None:
        self._parent.tell("code_begins")

    def code_returned(self) -> None:
        super().code_returned()
        self._parent.tell("code_returned")

    def exited(self, how: Exit | BaseException) -> None:
        exit = self.exit_of(how)
        with contextlib.suppress(Exception):  # the task may have closed or replaced it
            sys.stdout.flush()
        with self._parent.lock:
            self.report()
            self.over = True
            self._parent.send("exited", not self._loop.spoiled, *exit)


@functools.cache
def _import(module: str | None, file: str) -> ModuleType:
    if module:
        return importlib.import_module(module)
    # Under the name that multiprocessing gives a script: its `if __name__ == "__main__"` block
    # stays shut, and the processes of a pool that the task starts find its functions.
    loader = importlib.machinery.SourceFileLoader("__mp_main__", file)
    script = sys.modules["__main__"] = sys.modules[loader.name] = ModuleType(loader.name)
    script.__file__, script.__loader__ = file, loader
    Service.importing_script = True
    try:
        loader.exec_module(script)
    finally:
        Service.importing_script = False
    return script


@functools.cache
def _find(settings: str, name: str, location: Location) -> tuple[Service, Definition]:
    module = _import(location.module, location.file)
    declared = [(s, s.types[name]) for s in list(services) if name in s.types]
    if location.by_name:
        function = look_up(module, location.qualname)
        found = [(s, d) for s, d in declared if d.function == function][:1]
        if function and not found:  # it is registered by a module that its own does not import
            found = [(Service(), Definition(function, {"name": name}))]
    else:  # by file, since a script may have been imported under its own name too
        found = [(s, d) for s, d in declared if d.location and d.location[1:] == location[1:]]
    if len(found) != 1:
        raise ConfigError(
            f"Importing {location.file} in a child process gave {len(found)} task types named "
            f"{name!r}. Declare it once, whenever that file is imported."
        )
    ((service, definition),) = found
    if service.keywords != json.loads(settings):
        service.configure(json.loads(settings))
    return service, definition


def _run(execution: Execution, loop: ChildLoop) -> Exit:
    current.set(execution)

    async def finish(value: object) -> Exit:
        cancel_on_stop(execution)
        return await calls.awaited(execution, value)

    async def body(injected: Injected) -> Exit:
        call = functools.partial(calls.call, execution, injected)
        return await finish(call() if execution.definition.is_async else await loop.outside(call))

    if execution.definition.signature.dependencies:
        return loop.run(calls.with_dependencies(execution, None, body))
    execution.awaiter = lambda _, work: loop.run(callables.finished(work))
    if callables.needs_a_loop(value := calls.call(execution, {})):
        execution.awaiter = None  # the loop is taken
        return loop.run(finish(value))
    return calls.returned(execution, value)


def main() -> None:
    # A supervisor may signal every process at once. The worker decides when we stop.
    os_signals.Listener(lambda *_: None).start()
    parent, loop = _Parent(), ChildLoop()
    sys.argv[:], settings = parent.orders.get()
    while True:
        name, location, fields, clock = parent.orders.get()
        try:
            service, definition = _find(json.dumps(settings), name, Location(*location))
            if clock:
                run_blocking(service.open()).hold_clock(clock)
        except BaseException as error:
            parent.send("exited", True, *failures.exit_of(error, None))
            continue
        execution = _Execution(Claim(*fields), service, definition, parent, loop)
        try:
            exit = contextvars.Context().run(_run, execution, loop)
        except BaseException as error:
            execution.exited(error)
        else:
            execution.exited(exit)
