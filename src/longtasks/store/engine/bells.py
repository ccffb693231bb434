"""How the processes on one SQLite file tell each other the topics of their commits.

Each process that listens has a bell: a named pipe in the locks folder. Unlike a socket's, its path
may be of any length. It needs no room on the disk, and it reaches whoever shares the folder.
"""

import asyncio
import contextlib
import math
import os
import secrets
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from ...plumbing import system
from .database import Hear

FOUND_WITHIN = 0.1  # seconds, after which every commit rings a new bell
_SUFFIX = ".bell"
_LONGEST_REST = 0.008


class Bells:
    """Used on the store's loop."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._own = f"{secrets.token_hex(6)}{_SUFFIX}"
        self._others: dict[str, IO[bytes]] = {}
        self._looked = -math.inf

    def ring(self, topics: Iterable[str]) -> None:
        """Never waits or fails. The bell of a frozen process fills up, and takes no more."""
        if time.monotonic() - self._looked >= FOUND_WITHIN:
            self._look()
        for bell in self._others.values():
            with contextlib.suppress(OSError):
                bell.write(f"{' '.join(topics)} ".encode())

    def _names(self) -> set[str]:
        try:
            return {name for name in os.listdir(self._folder) if name.endswith(_SUFFIX)}
        except OSError:
            return set()

    def _look(self) -> None:
        self._looked = time.monotonic()
        names = self._names() - {self._own}
        for name in self._others.keys() - names:
            self._others.pop(name).close()
        for name in names - self._others.keys():
            with contextlib.suppress(OSError):
                self._others[name] = system.open_pipe(self._folder / name)

    @contextlib.contextmanager
    def hung(self) -> Iterator[IO[bytes]]:
        """This process's own bell. Raises `OSError` where there can be none."""
        for name in self._names():
            with contextlib.suppress(OSError), self._lock_of(name) as lock:
                if lock.acquire():  # its process is dead
                    self._remove(name)
        try:
            with self._lock_of(self._own) as lock:
                lock.acquire()  # first, so that a bell whose lock is free is surely a leftover
                system.make_pipe(self._folder / self._own)
                with system.open_pipe(self._folder / self._own) as bell:
                    yield bell
        finally:
            with contextlib.suppress(OSError):
                self._remove(self._own)

    def _lock_of(self, name: str) -> contextlib.closing[system.FileLock]:
        return contextlib.closing(system.FileLock(self._folder / f"{name}-lock"))

    def _remove(self, name: str) -> None:
        for leftover in name, f"{name}-lock":
            (self._folder / leftover).unlink(missing_ok=True)

    def close(self) -> None:
        self._looked = -math.inf
        while self._others:
            self._others.popitem()[1].close()


async def listen_to(bell: IO[bytes], hear: Hear) -> None:
    """Hears a ring at once after a quiet spell, and a stream of them in ever larger batches."""
    loop, rung = asyncio.get_running_loop(), asyncio.Event()
    while True:
        rung.clear()
        loop.add_reader(bell.fileno(), rung.set)
        try:
            await rung.wait()
        finally:
            loop.remove_reader(bell.fileno())
        rest = 0.001
        while said := bell.read(65536):
            hear(list(set(said.decode(errors="replace").split())))
            await asyncio.sleep(rest)
            rest = min(2 * rest, _LONGEST_REST)
