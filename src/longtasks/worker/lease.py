"""The worker's side of its lease keeper. `keeper` is the other side."""

import contextlib
import json
import logging
import os
import subprocess
import threading
from typing import IO

from ..plumbing.system import keep_from_forks, python_running
from .keeper import TIME_TO_LOAD

log = logging.getLogger("longtasks.worker")


def _hear_ready(pipe: IO[bytes], loaded: threading.Event) -> None:
    with contextlib.suppress(ValueError, OSError):  # closed meanwhile
        if pipe.read(1):
            loaded.set()


class Keeper:
    def __init__(self, database_url: str, lease: float) -> None:
        self._database_url, self._lease = database_url, lease
        self._process: subprocess.Popen[bytes] | None = None
        self._tried = False
        self._loaded = threading.Event()

    @property
    def extra_time(self) -> float:
        """What a short lease needs on top, while tasks run and no keeper is ready to renew it."""
        failed = self._tried and not self._process
        needless = failed or self._lease >= TIME_TO_LOAD or self._loaded.is_set()
        return 0 if needless else TIME_TO_LOAD

    @property
    def lease(self) -> float:
        """The lease that the worker's heartbeat takes."""
        return self._lease + (self.extra_time if self._tried else 0)

    def start(self, worker: str) -> None:
        """Called before each attempt, so a worker that has run no task has no keeper."""
        if self._tried:
            return
        self._tried = True
        command = python_running(f"{__package__}.keeper")
        try:
            # In a session of its own, where Ctrl-C does not end it before the worker.
            self._process = subprocess.Popen(
                command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        except OSError as error:
            log.warning(
                "The lease keeper did not start: %s. A long call into C may cost the lease.", error
            )
            return
        assert self._process.stdin
        keep_from_forks(self._process.stdin)
        self._tell(json.dumps([self._database_url, self._lease, worker, os.getpid()]))
        if self.extra_time:
            arguments = self._process.stdout, self._loaded
            threading.Thread(target=_hear_ready, args=arguments, daemon=True).start()

    def beat(self, worker: str) -> None:
        """The worker has tried to renew its own lease. A keeper that has died is replaced."""
        if self._process and self._process.poll() is not None:
            self.close()
            self.start(worker)
        self._tell(worker)

    def _tell(self, line: str) -> None:
        if self._process and self._process.stdin:
            with contextlib.suppress(OSError):
                self._process.stdin.write(f"{line}\n".encode())

    def close(self) -> None:
        if process := self._process:
            with process:
                process.kill()
        self._process, self._tried, self._loaded = None, False, threading.Event()
