"""Starting and polling tasks over HTTP, with wrk."""

import subprocess
import time
from pathlib import Path

from .. import contenders
from ..trial import require
from .shared import Client, completed, fill

SCRIPT = Path(__file__).with_name("requests.lua")


def _wrk(server, seconds, *arguments):
    """The number of answers, all of them good, and the seconds that they took."""
    options = ["-t1", "-c64", f"-d{seconds}s", "--timeout", "30s", "-s", SCRIPT]
    output = subprocess.check_output(["wrk", *options, server.url, "--", *arguments], text=True)
    answers, microseconds, errors = map(int, output.splitlines()[-1].split())
    require(answers and not errors, f"Some requests failed:\n{output}")
    return answers, microseconds / 1e6


async def start_and_poll(trial):
    contender, warming = trial.contender, 20
    if contender.WORKER and contender.APP == contenders.APP:
        trial.worker()  # longtasks needs none: by default, its web process is the worker
    server = trial.server(concurrency=100)
    client = Client(server.port)
    for _ in range(warming):
        client.expect(202, "POST", "/tasks/noop")
    ids = await fill(contender, [0] * trial.size(1000))
    Path("ids").write_text("".join(f"{id}\n" for id in ids))
    if contender.WORKER:
        await completed(contender, warming + len(ids))
    client.expect(200, "GET", f"/tasks/{ids[0]}")

    started, seconds = _wrk(server, trial.size(3, quick=1))
    if contender.WORKER:
        stopped = time.time()
        seconds += await completed(contender, warming + len(ids) + started) - stopped
    polls, poll_seconds = _wrk(server, trial.size(2, quick=1), "ids")
    return {"started and finished/s": started / seconds, "polls/s": polls / poll_seconds}
