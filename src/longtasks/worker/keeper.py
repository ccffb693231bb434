"""The main program of a worker's lease keeper. `lease` is the other side.

One call into C, such as a regular expression or a large `json.loads`, can hold the GIL for longer
than a lease, and no thread of the worker runs meanwhile. This process then renews the lease in its
place. It imports the store only when that is needed, so that it stays small.
"""

import contextlib
import json
import os
import queue
import sys
import threading
import time
from collections.abc import Callable

LONGEST_STALL = 300  # seconds, after which a worker that has not moved is taken for stuck
_TIME_TO_LOAD = 10  # seconds; a shorter lease would run out while this imports the store


def _renewer(database_url: str, lease: float) -> Callable[[str], None]:
    import psutil

    from ..errors import LongTasksError
    from ..plumbing.bridge import run_blocking
    from ..settings import Settings
    from ..store import workers
    from ..store.store import Store

    store = Store(Settings(database_url=database_url, lease=lease, auto_migrate=False))

    async def renew(worker: str) -> None:
        await store.open()
        await store.write(workers.renew, worker, lease)

    def renew_unless_frozen(worker: str) -> None:
        frozen = psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP, psutil.STATUS_ZOMBIE
        with contextlib.suppress(LongTasksError, psutil.Error):
            if psutil.Process(os.getppid()).status() not in frozen:
                run_blocking(renew(worker))

    return renew_unless_frozen


def main() -> None:
    beats: queue.SimpleQueue[str] = queue.SimpleQueue()
    database_url, lease, worker = json.loads(sys.stdin.readline())

    def listen() -> None:
        for line in sys.stdin:
            beats.put(line.strip())
        os._exit(0)  # the pipe closes however the worker ends

    threading.Thread(target=listen, daemon=True).start()
    heard = time.monotonic()
    renew = _renewer(database_url, lease) if lease < _TIME_TO_LOAD else None
    while True:
        try:
            worker, heard = beats.get(timeout=0.3 * lease), time.monotonic()
        except queue.Empty:
            if time.monotonic() - heard < LONGEST_STALL:
                renew = renew or _renewer(database_url, lease)
                renew(worker)
