"""What the HTTP tests share."""

import asyncio
import contextlib
import json
import socket

import httpx
import uvicorn
from fastapi import Header
from httpx_sse import aconnect_sse
from sqlalchemy import text

from ..support.waiting import eventually

APP = "tests.api.app:tasks"
ALICE, BOB, BOSS = {"X-User": "alice"}, {"X-User": "bob"}, {"X-Role": "boss"}
JSON = {"Content-Type": "application/json"}
UNKNOWN = "0" * 32


def user(x_user: str | None = Header(None)):
    return x_user


def admin(x_role: str | None = Header(None)):
    return x_role == "boss"


def problem(response, status):
    """The `detail` of an answer that must be a problem with this status."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    body = response.json()
    assert body["status"] == status and body["title"] and body["type"]
    return body["detail"]


async def start(client, name, args=None, *, wait=0, **request):
    """The task that a client has started."""
    response = await client.post(f"/tasks/{name}?wait={wait}", json=args or {}, **request)
    assert response.status_code == 202, response.text
    return response.json()


def count(engine, table):
    with engine.connect() as connection:
        return connection.scalar(text(f"SELECT count(*) FROM longtasks_{table}"))


@contextlib.asynccontextmanager
async def listening(app, **config):
    """A client of the app on a real socket, in this process. It does not buffer streams."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", **config))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        running = asyncio.create_task(server.serve([listener]))
        await eventually(lambda: server.started or running.done())
        try:
            async with connect(url) as client:
                yield client
        finally:
            server.should_exit = True
            await running


def connect(url):
    return httpx.AsyncClient(base_url=url, timeout=60, verify=False, trust_env=False)


@contextlib.asynccontextmanager
async def events(client, task, headers=None):
    """The task's events, each as (kind, data, id)."""

    async def read(source):
        async for event in source.aiter_sse():
            if event.data:
                yield event.event, json.loads(event.data), event.id

    async with (
        aconnect_sse(client, "GET", f"{task['url']}/events", headers=dict(headers or {})) as source,
        contextlib.aclosing(read(source)) as stream,
    ):
        yield stream


@contextlib.contextmanager
def transaction(heard):
    try:
        yield
    except Exception:
        heard.append("rolled back")
        raise
    heard.append("committed")
