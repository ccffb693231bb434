"""Running a task in a child process. `child` is the other side.

They speak JSON lines. A child runs one attempt at a time, and is kept for the next unless it was
killed or has served `tasks_per_process`. A thread of the worker passes on what it says.
"""

import contextlib
import contextvars
import json
import sys
import time
from collections import deque
from typing import IO

from pydantic import SecretStr

from ...errors import ConfigError, Unavailable
from ...model.endings import Exit, ExitKind
from ...plumbing import exceptions
from ...plumbing.bridge import run_blocking
from ...plumbing.system import ProcessTree, python_running
from ...plumbing.threads import Threads
from ...settings import Settings
from ...store.store import Store
from ...tasks import tracing
from ..host import Host
from . import child_imports, child_logs
from .interface import Execution, KnownExit

_FAREWELL = 2.5  # seconds for a child's exit handlers to send its last spans and error reports


def send(pipe: IO[bytes], *message: object) -> None:
    pipe.write(json.dumps(message, default=SecretStr.get_secret_value).encode() + b"\n")
    pipe.flush()


class _Child(ProcessTree):
    served = 0


def _retire(children: list[_Child]) -> None:
    for child in children:
        with contextlib.suppress(OSError):
            send(child.stdin, "retire")
    deadline = time.monotonic() + _FAREWELL
    for child in children:
        child.close(patience=deadline - time.monotonic())


class ProcessExecutor:
    def __init__(self, settings: Settings, store: Store, host: Host) -> None:
        self._host = host
        self._settings, self._store, self._threads = settings, store, Threads()
        self._idle: deque[_Child] = deque()
        self._closed = False

    def start(self, execution: Execution, variables: contextvars.Context) -> None:
        self._threads.run(variables, execution.exited, self._run, execution)

    def _run(self, execution: Execution) -> Exit | KnownExit:
        execution.prepare()
        execution.check()
        if self._store.stepped:
            self._refuse_overrides(execution)
        try:
            child = self._take(execution)
        except OSError as error:  # no fault of the task's, so it must use no retry
            return Exit(ExitKind.DIED, f"The child process could not be started: {error}.")
        execution.interrupt = execution.kill = child.kill
        exit, reusable = None, False
        try:
            execution.check()
            with contextlib.suppress(OSError):
                exit, reusable = self._converse(child, execution)
        finally:
            execution.interrupt = execution.kill = None
            child.served += 1
            wanted = not self._closed and len(self._idle) < self._settings.processes
            if not exit or execution.reason:  # with a reason to stop, a kill may be on its way
                code = child.close()
            elif reusable and wanted and child.served < self._settings.tasks_per_process:
                self._idle.append(child)
            else:
                _retire([child])
        if exit:
            return exit
        how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        return Exit(ExitKind.DIED, f"The child process {how}.")

    def _refuse_overrides(self, execution: Execution) -> None:
        """Or a test would reach the real database, say."""
        definition = execution.definition
        dependencies = definition.signature.dependencies
        if dependencies and (name := dependencies.overridden(self._host.app)):
            raise ConfigError(
                f"Task {definition.name} runs in a child process, which cannot see the override "
                f"of {name} and would use the real one. Call the task's function directly, or "
                f"have {name} read an environment variable that the test sets."
            )

    def _take(self, execution: Execution) -> _Child:
        with contextlib.suppress(IndexError):
            while not (child := self._idle.pop()).alive:
                child.close()
            return child
        service = execution.service
        hooks = [*map(child_imports.addresses, (service.around, service.process_started))]
        child = _Child(python_running(f"{__package__}.child"))
        keywords = self._settings.model_dump(exclude={"jobs"}, warnings=False)
        keywords["database_url"] = self._store.database.url
        with contextlib.suppress(OSError):  # it has died, as the conversation will show
            send(child.stdin, sys.argv, keywords, child_logs.levels(), *hooks)
        return child

    def _converse(self, child: _Child, execution: Execution) -> tuple[KnownExit | None, bool]:
        """The exit, or None if the child died; and whether the child can run another attempt."""
        definition, clock = execution.definition, self._store.now() if self._store.stepped else None
        span = tracing.traceparent()
        send(child.stdin, definition.name, definition.location, execution.claim, clock, span)
        while (line := child.stdout.readline()).endswith(b"\n"):
            match json.loads(line):
                case ["exited", reusable, portrait, captured, kind, *details]:
                    error = exceptions.rebuild(portrait) if portrait else None
                    return KnownExit(Exit(ExitKind(kind), *details), error, captured), reusable
                case ["log", *details]:
                    child_logs.deliver(*details)
                case ["tell", method, *details]:
                    getattr(execution, method)(*details)
                case ["ask", method, *details]:
                    try:
                        run_blocking(getattr(execution, method)(*details))
                        send(child.stdin, "answer", None)
                    except Unavailable as outage:
                        send(child.stdin, "answer", str(outage))
        return None, False

    def close(self) -> None:
        self._closed = True
        self._threads.close()
        idle = []
        with contextlib.suppress(IndexError):
            while True:
                idle.append(self._idle.pop())
        _retire(idle)
