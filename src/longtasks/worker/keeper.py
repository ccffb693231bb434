"""The main program of a worker's lease keeper. `lease` is the other side.

One call into C, such as a regular expression or a large `json.loads`, can hold the GIL for longer
than a lease, and no thread of the worker runs meanwhile. This process then renews the lease in its
place. It imports the store only when that is needed, so that it stays small.
"""

import contextlib
import json
import logging
import os
import queue
import sys
import threading
import time
from collections.abc import Callable

LONGEST_STALL = 300  # seconds, after which a worker that has not moved is taken for stuck
TIME_TO_LOAD = 10  # seconds; a shorter lease could run out while this imports the store


def _stand_in(database_url: str, lease: float, parent: int) -> Callable[[str, bool], None]:
    """Returns what to do for a worker that is silent, given whether it is known to be dead."""
    import psutil

    from ..errors import LongTasksError
    from ..plumbing.bridge import run_blocking
    from ..settings import Settings
    from ..store import workers
    from ..store.store import Store

    store = Store(Settings(database_url=database_url, lease=lease, auto_migrate=False))

    def is_running() -> bool:
        frozen = psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP, psutil.STATUS_ZOMBIE
        with contextlib.suppress(psutil.Error):
            return psutil.Process(parent).status() not in frozen
        return False

    async def act(worker: str, dead: bool) -> None:
        running = not dead and is_running()
        if running or lease < TIME_TO_LOAD:
            with contextlib.suppress(LongTasksError):
                await store.open()
                await store.write(workers.renew if running else workers.shorten, worker, lease)

    return lambda worker, dead: run_blocking(act(worker, dead))


def main() -> None:
    # The worker reports outages. A lock that we wait for is most often its own, and no fault.
    logging.disable()
    beats: queue.SimpleQueue[str | None] = queue.SimpleQueue()
    database_url, lease, worker, parent = json.loads(sys.stdin.readline())
    short = lease < TIME_TO_LOAD

    def listen() -> None:
        for line in sys.stdin:
            beats.put(line.strip())
        # The pipe closes however the worker ends. On SQLite, a file lock proves its death.
        if short and not database_url.startswith("sqlite"):
            beats.put(None)
            time.sleep(TIME_TO_LOAD)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    heard = time.monotonic()
    stand_in = _stand_in(database_url, lease, parent) if short else None
    with contextlib.suppress(OSError):
        os.write(sys.stdout.fileno(), b"\n")  # ready
    while True:
        try:
            beat = beats.get(timeout=0.3 * lease)
        except queue.Empty:
            if time.monotonic() - heard < LONGEST_STALL:
                stand_in = stand_in or _stand_in(database_url, lease, parent)
                stand_in(worker, False)
            continue
        if beat is None:
            assert stand_in
            stand_in(worker, True)
            os._exit(0)
        worker, heard = beat, time.monotonic()
