"""Many open event streams on tasks that each report every second."""

import asyncio
import re
import resource
import time

from ..application import reporter
from ..trial import require
from .shared import memory_samples, percentile, wait_for, with_callers

_REPORTED_AT = re.compile(rb'"message":"([\d.]+)"')


class _Stream(asyncio.Protocol):
    """Bare, because a full HTTP client would take more CPU than the server."""

    def __init__(self):
        self.status, self.rest, self.events = None, b"", []

    def data_received(self, data):
        self.status = self.status or data[9:12]
        whole, _, self.rest = (self.rest + data).rpartition(b"\n\n")
        self.events += [(float(at), time.time()) for at in _REPORTED_AT.findall(whole)]


async def streams(trial):
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 10_000), most_files))
    count, seconds = trial.size(1000), trial.size(8, quick=2)
    handles = await reporter.enqueue_many([{}] * count)
    server = trial.server(concurrency=count)
    await wait_for(lambda: trial.contender.count("status = 'running'") == count, "the tasks", 0.2)
    await asyncio.sleep(1)

    async def watch(handle):
        loop = asyncio.get_running_loop()
        transport, stream = await loop.create_connection(_Stream, "127.0.0.1", server.port)
        path = f"/tasks/{handle.id}/events"
        transport.write(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        await wait_for(lambda: stream.status, "a stream to open")
        require(stream.status == b"200", f"A stream answered {stream.status}.")
        return stream

    with memory_samples(server) as samples:
        watching = await with_callers(200, watch, handles * 5)
        began = time.time() + 0.5
        ended = began + seconds
        await asyncio.sleep(ended - time.time())
        # A later report on every stream shows that none of those in the window is still to come.
        await wait_for(
            lambda: all(s.events and s.events[-1][0] > ended for s in watching), "reports", 0.25
        )
    late = [(got - at) * 1000 for s in watching for at, got in s.events if began <= at < ended]
    return {
        "added memory, MB": max(samples) - samples[0],
        "p50, ms": percentile(late, 0.5),
        "p99, ms": percentile(late, 0.99),
        "reports delivered, %": 100 * len(late) / (len(watching) * seconds),
    }
