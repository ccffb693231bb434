"""Requests to a server whose own tasks compute."""

import asyncio
import json
import time
from statistics import median

from tests.support.postgres import free_port

from .. import busy
from ..trial import require
from .shared import Client, wait_for

EVERY = 0.1  # seconds from one request to the next


async def _timed(client, status, method, path, count):
    times = []
    for _ in range(count):
        began = time.monotonic()
        client.expect(status, method, path)
        times.append(time.monotonic() - began)
        await asyncio.sleep(max(EVERY - times[-1], 0))
    return median(times) * 1000


async def beside(trial, work="arithmetic", threads=0, coroutines=0, slice=0.001):
    busy.write_large_file()
    count = trial.size(20, quick=3)
    order = [work, threads, coroutines, slice / max(coroutines, 1)]
    reference = trial.launcher.python("-m", busy.__name__, *order, count * EVERY)
    require(reference.wait() == 0, reference.output)

    port, options = free_port(), ["--no-access-log", "--timeout-keep-alive", "600"]
    command = ["-m", "uvicorn", f"{busy.__name__}:app", "--port", port, *options]
    # One slot more than the busy tasks fill, so that what is started is also run.
    trial.launcher.python(*command, port=port, concurrency=threads + coroutines + 1).ready()
    client = Client(port, timeout=10)

    def get(path):
        return json.loads(client.expect(200, "GET", path))

    def start(name, **arguments):
        status, answer = client.call("POST", f"/tasks/{name}", json.dumps(arguments))
        require(status == 202, f"Starting {name} answered {status}: {answer[:300]}")
        return json.loads(answer)["id"]

    start("noop")  # FastAPI prepares its routes at their first use
    ids = [start("in_thread", work=work) for _ in range(threads)]
    ids += [start("on_loop", work=work, slice=order[-1]) for _ in range(coroutines)]
    await wait_for(lambda: len(get("/done")["counts"]) == len(ids), "the tasks to start")

    before = get("/done")
    figures = {"poll, ms": await _timed(client, 200, "GET", f"/tasks/{ids[0]}", count)}
    after = get("/done")
    rate = (sum(after["counts"]) - sum(before["counts"])) / (after["at"] - before["at"])
    figures["speed, to alone"] = rate / float(reference.output.split()[0])
    figures["start, ms"] = await _timed(client, 202, "POST", "/tasks/noop", count)
    figures["bare route, ms"] = await _timed(client, 200, "GET", "/bare", count // 2)
    figures["health, ms"] = await _timed(client, 200, "GET", "/ops/health", count // 2)
    began = time.time()
    client.expect(200, "POST", f"/tasks/{ids[0]}/cancel")
    reached = await wait_for(lambda: get("/done")["stopped"].get(ids[0]), "the cancel", 0.05)
    return figures | {"cancel, ms": (reached - began) * 1000}
