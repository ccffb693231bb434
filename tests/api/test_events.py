"""`GET /tasks/{id}/events`, on real sockets."""

import signal
from pathlib import Path

import pytest
from fastapi import Depends, FastAPI

from ..conftest import sqlite_only
from ..support.processes import ADMIN
from .support import APP, connect, events, listening, problem, start


@pytest.fixture
async def live(tasks):
    app = FastAPI()
    app.include_router(tasks.router())
    async with listening(app) as client:
        yield client


async def test_task_events_show_each_change_and_end_after_the_last(live):
    task = await start(live, "gated")
    async with events(live, task) as stream:
        async for kind, state, _ in stream:
            assert (kind, state["id"], state["finished_at"]) == ("task", task["id"], None)
            if state["progress"]:
                break
        Path("open").touch()
        rest = [state async for _, state, _ in stream]
    assert rest == [(await live.get(task["url"])).json()] and rest[0]["result"] == "open"
    async with events(live, task) as stream:
        assert [state async for _, state, _ in stream] == rest


@sqlite_only
async def test_output_comes_in_order_before_the_last_state(live):
    Path("open").touch()
    task = await start(live, "talk", {"first": 450, "then": 0}, wait=60)
    for last, expected in ("", range(450)), ("448", [448, 449]), ("450", []), ("999", []):
        async with events(live, task, {"Last-Event-ID": last}) as stream:
            *outputs, (kind, state, _) = [event async for event in stream]
        assert outputs == [("output", {"attempt": 1, "value": n}, str(n + 1)) for n in expected]
        assert (kind, state["status"]) == ("task", "succeeded")
    response = await live.get(f"{task['url']}/events", headers={"Last-Event-ID": "x"})
    assert "Last-Event-ID" in problem(response, 422)


async def test_a_client_that_moves_to_another_process_misses_and_repeats_nothing(
    make_tasks, launch
):
    other = launch.serve(APP)
    app = FastAPI()
    app.include_router(make_tasks(run_tasks=False).router())
    async with listening(app) as here, connect(other.url) as there:
        task = await start(here, "talk", {"first": 10, "then": 500})
        values, last, status = [], "", None
        for client, stop_at in (here, 4), (there, 10), (here, 300), (there, None):
            async with events(client, task, {"Last-Event-ID": last}) as stream:
                async for kind, data, id in stream:
                    if kind == "task":
                        status = data["status"]
                        if len(values) == 10:  # the rest is emitted while this stream waits
                            Path("open").touch()
                    else:
                        values, last = [*values, data["value"]], id
                        if len(values) == stop_at:
                            break
    assert (values, status) == (list(range(510)), "succeeded")


@sqlite_only
async def test_a_stream_ends_at_a_cancel_and_shows_only_admins_the_arguments(live):
    task = await start(live, "gated", {"gate": "never"})
    async with events(live, task) as clients, events(live, task, ADMIN) as admins:
        await anext(clients), await anext(admins)
        await live.post(f"{task['url']}/cancel")
        client_saw, admin_saw = [[event async for event in s][-1][1] for s in (clients, admins)]
    assert client_saw["status"] == admin_saw["status"] == "canceled"
    assert ("args" in client_saw, admin_saw["args"]) == (False, {"gate": "never"})


@sqlite_only
async def test_a_yield_dependency_is_closed_before_the_stream(tasks):
    pool = []

    def session():
        pool.append("taken")
        yield
        pool.append("returned")

    def user(db=Depends(session)):
        assert pool[-1] == "taken"
        return "alice"

    app = FastAPI()
    app.include_router(tasks.router(user=user))
    async with listening(app) as client, events(client, await start(client, "gated")) as stream:
        await anext(stream)
        assert pool == ["taken", "returned"] * 2


@sqlite_only
async def test_sigterm_ends_streams_under_plain_uvicorn_with_a_prefix_and_root_path(launch):
    server = launch.uvicorn(
        "tests.api.app:host", "--root-path", "/api", health="/v1/ops/health", shutdown_grace=0.2
    )
    async with connect(server.url) as client:
        response = await client.post("/v1/tasks/gated")
        id = response.json()["id"]
        assert response.json()["url"] == f"/api/v1/tasks/{id}"
        assert response.headers["location"] == f"{server.url}/api/v1/tasks/{id}"
        async with events(client, {"url": f"/v1/tasks/{id}"}) as stream:
            assert (await anext(stream))[1]["url"] == f"/api/v1/tasks/{id}"
            server.signal(signal.SIGTERM)
            assert not any([state["finished_at"] async for _, state, _ in stream])
    assert server.wait() in (0, -signal.SIGTERM)
    assert "Traceback" not in server.output
