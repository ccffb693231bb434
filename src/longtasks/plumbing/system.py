"""All that differs between operating systems: event loops, file locks, pipes and process trees."""

import asyncio
import contextlib
import io
import os
import signal
import stat
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

Hook = Callable[[], object]
_private: weakref.WeakSet[Any] = weakref.WeakSet()


def keep_from_forks(file: IO[bytes]) -> IO[bytes]:
    """A fork that kept this lock or pipe open would make a dead process look alive."""
    _private.add(file)
    return file


def _drop_private() -> None:
    # Overwritten, not closed: closing would flush the parent's buffers a second time.
    with open(os.devnull, "r+b") as nothing:
        for file in _private:
            if not file.closed:
                os.dup2(nothing.fileno(), file.fileno(), inheritable=False)


if sys.platform == "win32":
    import msvcrt
    import time

    new_event_loop = asyncio.new_event_loop

    def at_fork(before: Hook, in_child: Hook, in_parent: Hook = lambda: None) -> None:
        """Windows does not fork."""

    def _lock(descriptor: int, wait: bool) -> None:
        while True:
            try:
                return msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            except PermissionError:
                if not wait:
                    raise BlockingIOError from None
                time.sleep(0.002)

    def _unlock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)

    def make_pipe(path: Path) -> None:
        raise OSError("Windows keeps no pipes in folders.")

    def open_pipe(path: Path) -> IO[bytes]:
        raise OSError("Windows keeps no pipes in folders.")

    def _start_tree(command: list[str]) -> list[subprocess.Popen[bytes]]:
        pipe, flags = subprocess.PIPE, subprocess.CREATE_NEW_PROCESS_GROUP
        return [subprocess.Popen(command, stdin=pipe, stdout=pipe, creationflags=flags)]

    def _kill_tree(leader: int) -> None:
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], capture_output=True)

else:
    import fcntl

    import uvloop

    new_event_loop: Callable[[], asyncio.AbstractEventLoop] = uvloop.new_event_loop
    os.register_at_fork(after_in_child=_drop_private)

    def at_fork(before: Hook, in_child: Hook, in_parent: Hook = lambda: None) -> None:
        os.register_at_fork(before=before, after_in_child=in_child, after_in_parent=in_parent)

    def _lock(descriptor: int, wait: bool) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))

    def _unlock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_UN)

    def make_pipe(path: Path) -> None:
        os.mkfifo(path)

    def open_pipe(path: Path) -> IO[bytes]:
        """It never waits. Open at both ends, it gives no end of file and no SIGPIPE."""
        descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK | os.O_NOFOLLOW)
        if not stat.S_ISFIFO(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise OSError(f"{path} is not a pipe.")
        return io.FileIO(descriptor, "r+")

    _GUARD = """import os, signal
for one in signal.SIGTERM, signal.SIGINT, signal.SIGHUP: signal.signal(one, signal.SIG_IGN)
os.read(0, 1); os.kill(0, signal.SIGKILL)"""

    def _start_tree(command: list[str]) -> list[subprocess.Popen[bytes]]:
        # The guard's read ends when we die, however we die, and it then kills the whole group.
        # A parent-death signal would miss grandchildren, and a thread could be starved of the GIL.
        pipe, bare_python = subprocess.PIPE, [sys.executable, "-I", "-S", "-c"]
        guard = subprocess.Popen([*bare_python, _GUARD], stdin=pipe, process_group=0)
        return [guard, subprocess.Popen(command, stdin=pipe, stdout=pipe, process_group=guard.pid)]

    def _kill_tree(leader: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def python_running(module: str) -> list[str]:
    """A command that calls a module's `main`, with this process's import path and no other."""
    # Imports leave no garbage, and to look for some would take a sixth of the start.
    importing = f"gc.disable(); from {module} import main; gc.freeze(); gc.enable()"
    code = f"import gc, sys; sys.path[:] = sys.argv[1:]; {importing}; main()"
    return [sys.executable, "-c", code, *map(str, sys.path)]


def try_in_a_fork(function: Callable[[], object]) -> None:
    """Calls it in a short-lived copy of this process, where forking is safe. Errors are dropped."""
    if sys.platform == "linux" and threading.active_count() == 1:
        if child := os.fork():
            os.waitpid(child, 0)
            return
        try:
            function()
        finally:
            os._exit(0)


class FileLock:
    """An exclusive lock that the operating system frees when its process dies."""

    def __init__(self, path: Path) -> None:
        self._file = keep_from_forks(io.FileIO(path, "a"))

    def acquire(self, *, wait: bool = False) -> bool:
        try:
            _lock(self._file.fileno(), wait)
        except BlockingIOError:
            return False
        return True

    def release(self) -> None:
        _unlock(self._file.fileno())

    def close(self) -> None:
        self._file.close()


class Surroundings:
    """This process's directory and environment as they are now."""

    def __init__(self) -> None:
        self._directory, self._environment = None, os.environ.copy()
        with contextlib.suppress(OSError):  # it has been deleted
            self._directory = os.getcwd()

    def restore(self) -> None:
        if self._directory:
            with contextlib.suppress(OSError):
                os.chdir(self._directory)
        if (now := os.environ.copy()) != self._environment:
            for name in now.keys() - self._environment.keys():
                del os.environ[name]
            os.environ.update(self._environment)


class ProcessTree:
    """A child process that dies, with its descendants, on `kill` or when this process does."""

    def __init__(self, command: list[str]) -> None:
        self._processes = _start_tree(command)
        self._pipes = [
            keep_from_forks(f) for p in self._processes for f in (p.stdin, p.stdout) if f
        ]
        self.stdin, self.stdout = self._pipes[-2:]

    @property
    def alive(self) -> bool:
        return self._processes[-1].poll() is None

    def kill(self) -> None:
        leader = self._processes[0]
        if leader.returncode is None:  # once reaped, its id may be someone else's
            _kill_tree(leader.pid)

    def close(self, patience: float = 0) -> int:
        """Kills what is left after that many seconds, and returns the child's exit code."""
        if patience > 0:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._processes[-1].wait(patience)
        self.kill()
        codes = [process.wait() for process in self._processes]
        for pipe in self._pipes:
            with contextlib.suppress(OSError):
                pipe.close()
        return codes[-1]
