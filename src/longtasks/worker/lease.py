"""The worker's side of its lease keeper. `keeper` is the other side."""

import contextlib
import json
import logging
import subprocess

from ..plumbing.system import keep_from_forks, python_running

log = logging.getLogger("longtasks.worker")


class Keeper:
    def __init__(self, database_url: str, lease: float) -> None:
        self._database_url, self._lease = database_url, lease
        self._process: subprocess.Popen[bytes] | None = None
        self._tried = False

    def start(self, worker: str) -> None:
        """Called before each attempt, so a worker that has run no task has no keeper."""
        if self._tried:
            return
        self._tried = True
        command = python_running(f"{__package__}.keeper")
        try:
            # In a session of its own, where Ctrl-C does not end it before the worker.
            self._process = subprocess.Popen(
                command, 0, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True
            )
        except OSError as error:
            log.warning(
                "The lease keeper did not start: %s. A long call into C may cost the lease.", error
            )
            return
        assert self._process.stdin
        keep_from_forks(self._process.stdin)
        self._tell(json.dumps([self._database_url, self._lease, worker]))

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
        self._process, self._tried = None, False
