"""Running a task in a child process. `child` is the other side.

They speak JSON lines. A child runs one attempt at a time, and is kept for the next unless it was
killed. A thread of the worker passes on what it says.
"""

import contextlib
import contextvars
import functools
import json
import sys
from collections import deque
from typing import IO

from pydantic import SecretStr

from ...errors import Unavailable
from ...model.endings import Exit, ExitKind
from ...plumbing.bridge import run_blocking
from ...plumbing.system import ProcessTree, python_running
from ...plumbing.threads import Threads
from ...settings import Settings
from ...store.store import Store
from .interface import Execution


def send(pipe: IO[bytes], *message: object) -> None:
    pipe.write(json.dumps(message, default=SecretStr.get_secret_value).encode() + b"\n")
    pipe.flush()


class ProcessExecutor:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store, self._threads = settings, store, Threads()
        self._idle: deque[ProcessTree] = deque()
        self._closed = False

    def start(self, execution: Execution, variables: contextvars.Context) -> None:
        self._threads.run(functools.partial(self._run, execution), execution.exited)

    def _run(self, execution: Execution) -> Exit:
        execution.check()
        try:
            child = self._take()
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
            # With a reason to stop, a kill may be on its way.
            wanted = not self._closed and len(self._idle) < self._settings.processes
            if reusable and wanted and not execution.reason:
                self._idle.append(child)
            else:
                code = child.close()
        if exit:
            return exit
        how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        return Exit(ExitKind.DIED, f"The child process {how}.")

    def _take(self) -> ProcessTree:
        with contextlib.suppress(IndexError):
            while not (child := self._idle.pop()).alive:
                child.close()
            return child
        child = ProcessTree(python_running(f"{__package__}.child"))
        keywords = self._settings.model_dump(exclude={"jobs"}, warnings=False)
        with contextlib.suppress(OSError):  # it has died, as the conversation will show
            send(child.stdin, sys.argv, keywords | {"database_url": self._store.database.url})
        return child

    def _converse(self, child: ProcessTree, execution: Execution) -> tuple[Exit | None, bool]:
        """The exit, or None if the child died; and whether the child can run another attempt."""
        definition, clock = execution.definition, self._store.now() if self._store.stepped else None
        send(child.stdin, definition.name, definition.location, execution.claim, clock)
        while (line := child.stdout.readline()).endswith(b"\n"):
            match json.loads(line):
                case ["exited", reusable, kind, *details]:
                    return Exit(ExitKind(kind), *details), reusable
                case ["tell", method, *details]:
                    getattr(execution, method)(*details)
                case ["ask", method, *details]:
                    try:
                        run_blocking(getattr(execution, method)(*details))
                        send(child.stdin, "answer", None)
                    except Unavailable as error:
                        send(child.stdin, "answer", str(error))
        return None, False

    def close(self) -> None:
        self._closed = True
        self._threads.close()
        with contextlib.suppress(IndexError):
            while True:
                self._idle.pop().close()
