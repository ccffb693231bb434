"""The worker's side of the process executor. `longtasks.child` is the other side.

They speak JSON lines. A child runs one attempt at a time, and is kept for the next unless it was
killed.
"""

import contextlib
import functools
import json
import sys
from collections import deque
from collections.abc import Callable
from typing import IO, Any

from pydantic import SecretStr

from ..errors import Unavailable
from ..settings import Settings
from ..store import Store
from ..system import ProcessTree
from ..tasktypes import Definition
from .outcomes import Outcome


def send(pipe: IO[bytes], *message: Any) -> None:
    pipe.write(json.dumps(message, default=SecretStr.get_secret_value).encode() + b"\n")
    pipe.flush()


class Processes:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._most, self._settings, self._store = settings.processes, settings, store
        self._idle: deque[ProcessTree] = deque()
        self._closed = False

    @functools.cached_property
    def _keywords(self) -> dict[str, Any]:
        keywords = self._settings.model_dump(exclude={"jobs"}, warnings=False)
        return keywords | {"database_url": self._store.database.url}

    def take(self) -> ProcessTree:
        with contextlib.suppress(IndexError):
            while not (child := self._idle.pop()).alive:
                child.close()
            return child
        # -P: a file in the working directory must not stand in for one of our imports.
        child = ProcessTree([sys.executable, "-P", "-m", "longtasks.child"])
        send(child.stdin, sys.path, sys.argv, self._keywords)
        return child

    def run(
        self, child: ProcessTree, definition: Definition, claim: object, hear: Callable[..., bool]
    ) -> Outcome | None:
        """Blocks until the attempt ends. `hear` gets each message, and says whether to answer.

        None means that the child died.
        """
        with contextlib.suppress(OSError):
            clock = self._store.now() if self._store.stepped else None
            send(child.stdin, definition.name, definition.location, claim, clock)
            while (line := child.stdout.readline()).endswith(b"\n"):
                kind, *details = json.loads(line)
                if kind == "outcome":
                    return Outcome(*details)
                try:
                    if hear(kind, *details):
                        send(child.stdin, "answer", None)
                except Unavailable as error:
                    send(child.stdin, "answer", str(error))
        return None

    def put_back(self, child: ProcessTree) -> None:
        if self._closed or len(self._idle) >= self._most:
            child.close()
        else:
            self._idle.append(child)

    def close(self) -> None:
        self._closed = True
        with contextlib.suppress(IndexError):
            while True:
                self._idle.pop().close()


def died(code: int) -> Outcome:
    how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
    return Outcome("crashed", f"The child process {how}.")
