"""The main program of a child process. `worker.processes` is the other side."""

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

from . import callables, signals
from .bridge import Reply, run_blocking
from .childloop import ChildLoop
from .context import AttemptState, current
from .errors import ConfigError, Unavailable
from .origins import Location, look_up
from .service import Service, services
from .system import keep_from_forks
from .tasktypes import Definition
from .values import Claim
from .worker import outcomes
from .worker.processes import send
from .worker.reporter import REPORT_EVERY


class _Parent:
    """The pipes to the worker."""

    def __init__(self) -> None:
        # Moved away from 0 and 1, where the task's own input and printing would meet them.
        self._incoming: IO[bytes] = keep_from_forks(open(os.dup(0), "rb"))  # noqa: SIM115
        self._outgoing: IO[bytes] = keep_from_forks(open(os.dup(1), "wb"))  # noqa: SIM115
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.orders: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.unreported: queue.SimpleQueue[_State] = queue.SimpleQueue()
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

    def tell(self, *message: Any) -> None:
        with self.lock:
            send(self._outgoing, *message)

    def ask(self, *message: Any) -> Reply[None]:
        reply: Reply[None] = Reply()
        with self.lock:
            self._asked.append(reply)
            self.tell(*message)
        return reply


class _State(AttemptState):
    def __init__(self, claim: Claim, service: Service, parent: _Parent) -> None:
        super().__init__(claim, service, service.settings.max_result_size)
        self._parent = parent

    def report(self) -> None:
        with self._parent.lock:
            if self.unreported and not self.over:
                self._parent.tell("report", *self.export())

    def nudge(self) -> None:
        self._parent.unreported.put(self)

    async def flush(self) -> None:
        self.report()
        await self._parent.ask("flush")

    def suspend(self, task_id: str, name: str) -> None:
        self._parent.tell("suspend", task_id, name)

    async def resume(self, task_id: str, name: str, *, at_once: bool) -> None:
        await self._parent.ask("resume", task_id, name, at_once)


@functools.cache
def _import(module: str | None, file: str) -> Any:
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


def _call(
    definition: Definition, state: _State, parent: _Parent, loop: ChildLoop
) -> outcomes.Outcome:
    signature = definition.signature
    values = outcomes.arguments(signature, state)
    current.set(state)
    parent.tell("begins")

    def call() -> Any:
        return callables.drained(definition.function(**values))

    async def finish(work: Any) -> outcomes.Outcome:
        try:
            return outcomes.result(signature, state, await callables.finished(work))
        finally:
            parent.tell("returned")

    async def with_dependencies() -> outcomes.Outcome:
        """One asyncio task opens and closes them, as their context variables and scopes need."""
        assert signature.dependencies
        async with outcomes.Teardown() as stack:
            values.update(await signature.dependencies.solve(stack, None))
            return await finish(call() if definition.is_async else loop.outside(call))

    if signature.dependencies:
        return loop.run(with_dependencies())
    if callables.needs_a_loop(value := call()):
        return loop.run(finish(value))
    return outcomes.result(signature, state, value)


def main() -> None:
    # A supervisor may signal every process at once. The worker decides when we stop.
    signals.Listener(lambda *_: None).start()
    parent, loop = _Parent(), ChildLoop()
    sys.path[:], sys.argv[:], settings = parent.orders.get()
    while True:
        name, location, fields, clock = parent.orders.get()
        state = None
        try:
            service, definition = _find(json.dumps(settings), name, Location(*location))
            if clock:
                service.store.skew += clock - run_blocking(service.open()).now()
            state = _State(Claim(*fields), service, parent)
            outcome = contextvars.Context().run(_call, definition, state, parent, loop)
        except BaseException as error:
            outcome = outcomes.of_exception(error)
        sys.stdout.flush()
        with parent.lock:
            if state:
                state.report()
                state.over = True
            if loop.spoiled:
                parent.tell("spoiled")
            parent.tell("outcome", *outcome)


if __name__ == "__main__":
    main()
