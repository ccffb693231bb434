"""Following a task that waits: `Retry-After`, `?wait=` and a stock poller."""

import asyncio
import time

import pytest
from azure.core import PipelineClient
from azure.core.pipeline.policies import CustomHookPolicy, RequestIdPolicy
from azure.core.pipeline.transport import RequestsTransport
from azure.core.polling import LROPoller
from azure.core.polling.base_polling import LROBasePolling
from azure.core.rest import HttpRequest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from longtasks import Context, LongTasks
from longtasks.testing import isolated

from ..conftest import serving, sqlite_only
from ..support.processes import ADMIN
from ..support.waiting import eventually, until

tasks = LongTasks()


async def errand(ctx: Context, nap: str = "1d") -> list:
    answers = [await ctx.ask(name, int, timeout="1h") for name in ("first", "second")]
    answers.append(await ctx.receive("go", int))
    await ctx.sleep("nap", nap)
    return answers


tasks.task(errand, expose=True)


@sqlite_only
def test_azures_poller_follows_a_question_a_signal_and_a_sleep(launch):
    server, seen = launch.serve(f"{__name__}:tasks"), set()

    def note(response):
        seen.update(wait["name"] for wait in response.http_response.json().get("waits", []))

    transport = RequestsTransport(use_env_settings=False)
    policies = [RequestIdPolicy(), CustomHookPolicy(raw_response_hook=note)]
    with PipelineClient(server.url, transport=transport, policies=policies) as client:
        request = HttpRequest("POST", f"{server.url}/tasks/errand", json={"nap": "3s"})
        first = client.send_request(request, _return_pipeline_response=True)
        poller = LROPoller(client, first, lambda r: r.http_response.json(), LROBasePolling())
        url = first.http_response.json()["url"]
        for value, (name, headers) in enumerate([("first", {}), ("second", {}), ("go", ADMIN)]):
            until(lambda name=name: name in seen and poller.status() == "waiting")
            assert server.http.post(f"{url}/signals/{name}", json=value, headers=headers).is_success
        assert (poller.result(45)["result"], poller.status()) == ([0, 1, 2], "succeeded")
    assert "nap" in seen


def test_retry_after_grows_with_a_wait_and_never_passes_its_end():
    app = FastAPI()
    app.include_router(tasks.router())
    with isolated(tasks, now="2027-03-01T00:00Z") as kit, TestClient(app) as http:
        task_id = http.post("/tasks/errand").json()["id"]

        def pauses(*steps):
            for step in steps:
                kit.advance(step)
                yield int(http.get(f"/tasks/{task_id}").headers["retry-after"])

        assert list(pauses(0, 45, 3000, 552.5)) == [1, 5, 10, 3]
        kit.send(task_id, "first", 1)
        assert list(pauses(0)) == [1]
        kit.send(task_id, "second", 2)
        assert list(pauses(0, "9d")) == [1, 10]
        kit.send(task_id, "go", 3)
        assert list(pauses(0, "23h59m", 55.5)) == [30, 30, 5]


@pytest.mark.timeout(50)  # less than one hold
@pytest.mark.parametrize("end", ["succeeded", "canceled"])
async def test_a_long_poll_ends_at_a_question_or_the_end_and_at_nothing_else(make_tasks, end):
    own = make_tasks()
    own.task(errand, expose=True)
    async with serving(own) as client:
        nap = {"nap": "1d" if end == "canceled" else "0s"}
        task = (await client.post("/tasks/errand?wait=60", json=nap)).json()
        handle, url = own.handle(task["id"]), f"{task['url']}?wait=60"
        assert task["waits"][0]["name"] == "first"

        began = time.monotonic()
        assert (await client.get(url)).json()["waits"] == task["waits"]
        assert time.monotonic() - began > 0.9, "a loop of polls would spin"

        async def held():
            await eventually(lambda: not own._runtime.client_waits)
            poll = asyncio.create_task(client.get(url))
            await eventually(lambda: own._runtime.client_waits or poll.done())
            return poll

        async def waits_for(name):
            return [wait for wait in (await handle.get()).waits or () if wait.name == name]

        await client.post("/ops/queues/default/pause", headers=ADMIN)
        await handle.send("first", 1)
        poll = await held()
        await client.post("/ops/queues/default/resume", headers=ADMIN)
        assert (await poll).json()["waits"][0]["name"] == "second"

        await handle.send("second", 2)
        await eventually(lambda: waits_for("go"))
        poll = await held()
        await handle.send("go", 3)
        if end == "canceled":
            await eventually(lambda: waits_for("nap"))
            await handle.cancel()
        assert (await poll).json()["status"] == end
