"""The memory and CPU of a server that is idle, or that moves a large file."""

import asyncio
import hashlib
import os
from pathlib import Path

from ..trial import require
from .shared import MB, idle_cpu, memory, memory_samples


async def idle(trial):
    first = trial.launcher.serve("benchmarks.application")  # this one creates the tables
    await asyncio.sleep(1)
    figures = {"first start, MB": memory(first)}
    first.terminate()
    later = trial.launcher.serve("benchmarks.application")
    await asyncio.sleep(1)
    return figures | {"CPU, %": await idle_cpu(trial, later), "later start, MB": memory(later)}


def _round_trip(server, megabytes):
    sent, received, source = hashlib.sha256(), hashlib.sha256(), Path("source.bin")
    with source.open("w+b") as file:
        for _ in range(megabytes):
            file.write(block := os.urandom(int(MB)))
            sent.update(block)
        file.seek(0)
        answer = server.http.post("/tasks/copy?wait=60", files={"source": file})
    require(answer.json().get("status") == "succeeded", f"The upload gave {answer.text}")
    with server.http.stream("GET", f"{answer.json()['url']}/result") as download:
        for block in download.iter_bytes():
            received.update(block)
    require(sent.digest() == received.digest(), "The download differs from the upload.")


async def files(trial):
    server = trial.server()
    _round_trip(server, 1)  # what the first use imports is not the file's doing
    with memory_samples(server) as samples:
        _round_trip(server, trial.size(200))
    return {"added memory, MB": max(samples) - samples[0]}
