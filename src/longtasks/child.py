"""The main program of a child process. `worker.processes` is the other side."""

import asyncio
import contextvars
import functools
import importlib
import importlib.machinery
import importlib.util
import inspect
import json
import os
import queue
import signal
import sys
import threading
import time
from collections import deque
from contextlib import AsyncExitStack
from typing import IO, Any

from .bridge import Reply, run_blocking
from .context import AttemptState, current
from .errors import Unavailable
from .handles import TaskType
from .service import Service, services
from .system import at_fork, keep_from_forks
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
    # Under another name, so that its `if __name__ == "__main__"` block stays shut.
    loader = importlib.machinery.SourceFileLoader("__longtasks_main__", file)
    spec = importlib.util.spec_from_loader(loader.name, loader)
    assert spec
    script = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    Service.importing_script = True
    try:
        loader.exec_module(script)
    finally:
        Service.importing_script = False
    return script


@functools.cache
def _find(settings: str, module: str | None, file: str, attribute: str, name: str) -> Any:
    found = functools.reduce(getattr, attribute.split("."), _import(module, file))
    function = found._definition.function if isinstance(found, TaskType) else found
    for service in list(services):
        if (definition := service.types.get(name)) and definition.function is function:
            break
    else:  # it is registered by a module that its own does not import
        service, definition = Service(), Definition(function, {"name": name})
    if service.keywords != json.loads(settings):
        service.configure(json.loads(settings))
    return service, definition


def _call(definition: Definition, state: _State, parent: _Parent) -> outcomes.Outcome:
    signature = definition.signature
    values = outcomes.arguments(signature, state)
    current.set(state)
    parent.tell("begins")
    if not (definition.is_async or signature.dependencies):
        return outcomes.result(signature, state, definition.function(**values))
    with asyncio.Runner() as runner:
        stack = AsyncExitStack()
        try:
            if signature.dependencies:
                values |= runner.run(signature.dependencies.solve(stack, None))
            value = definition.function(**values)  # a `def` runs outside the loop, as in a thread
            outcome = outcomes.result(
                signature, state, runner.run(value) if inspect.iscoroutine(value) else value
            )
        except BaseException as error:
            runner.run(stack.__aexit__(type(error), error, error.__traceback__))
            raise
        runner.run(stack.aclose())
    return outcome


def main() -> None:
    # A supervisor may signal every process at once. The worker decides when we stop.
    signal.signal(signal.SIGTERM, lambda *_: None)
    at_fork(lambda: None, lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))  # a Pool's workers
    parent = _Parent()
    sys.path[:], sys.argv[:], settings = parent.orders.get()
    while True:
        location, fields, clock = parent.orders.get()
        state = None
        try:
            service, definition = _find(json.dumps(settings), **location)
            if clock:
                service.store.skew += clock - run_blocking(service.open()).now()
            state = _State(Claim(*fields), service, parent)
            outcome = contextvars.Context().run(_call, definition, state, parent)
        except BaseException as error:
            outcome = outcomes.of_exception(error)
        sys.stdout.flush()
        with parent.lock:
            if state:
                state.report()
                state.over = True
            parent.tell("outcome", *outcome)


if __name__ == "__main__":
    main()
