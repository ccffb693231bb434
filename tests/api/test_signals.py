"""Answering questions and sending signals over HTTP."""

from typing import Annotated

import pytest
from fastapi import Header
from pydantic import BaseModel

from longtasks import Context

from ..conftest import serving
from ..support.processes import ADMIN
from ..support.waiting import eventually
from .support import problem

ALICE, BOB = {"X-User": "alice"}, {"X-User": "bob"}


class Seat(BaseModel):
    row: int


@pytest.fixture
async def client(tasks):
    @tasks.task(expose=True)
    async def book(ctx: Context) -> list:
        await ctx.step("card", lambda: "a step's secret")
        seat = await ctx.ask("seat", Seat, prompt="Which seat?")
        return [seat.row, await ctx.receive("seat", int), await ctx.receive("paid", bool)]

    def user(x_user: Annotated[str | None, Header()] = None):
        return x_user

    async with serving(tasks, user=user) as client:
        yield client


async def waiting(client, url, kind, name):
    async def check():
        answer = await client.get(url, headers=ALICE)
        assert "secret" not in answer.text
        return [w for w in answer.json().get("waits", []) if (w["kind"], w["name"]) == (kind, name)]

    return (await eventually(check))[0]


async def test_a_client_answers_only_its_own_open_question(client):
    url = (await client.post("/tasks/book", headers=ALICE)).json()["url"]
    wait = await waiting(client, url, "question", "seat")
    assert wait == {
        "kind": "question",
        "name": "seat",
        "until": None,
        "prompt": "Which seat?",
        "schema": Seat.model_json_schema(),
    }
    assert (await client.get("/ops/stats", headers=ADMIN)).json()["counts"]["waiting"] == 1

    def send(name, value, headers=ALICE, **more):
        return client.post(f"{url}/signals/{name}", json=value, headers=headers, **more)

    token = (await client.post(f"{url}/link", headers=ALICE)).json()["view"].partition("=")[2]
    problem(await send("seat", {"row": 1}, {}, params={"token": token}), 401)
    problem(await send("seat", {"row": 1}, BOB), 404)
    problem(await client.get(f"{url}/steps", headers=ALICE), 401)
    assert "no open question" in problem(await send("paid", True), 403)
    assert "row: 'x' is not of type 'integer'" in problem(await send("seat", {"row": "x"}), 422)
    assert "'row' is a required" in problem(await send("seat", {}), 422)

    key = {"Idempotency-Key": "k"}
    for _ in range(2):
        assert (await send("seat", {"row": 4}, ALICE | key)).status_code == 200
    await waiting(client, url, "signal", "seat")
    problem(await send("seat", 1), 403)
    for name, value in ("paid", True), ("seat", 9):
        assert (await send(name, value, ADMIN | key)).status_code == 200
    assert (await client.get(f"{url}?wait=30", headers=ALICE)).json()["result"] == [4, 9, True]
    problem(await send("seat", 1, ADMIN), 409)
    steps = (await client.get(f"{url}/steps", headers=ADMIN)).json()["items"]
    assert [step["result"] for step in steps] == ["a step's secret", {"row": 4}, 9, True]


async def test_a_second_answer_is_refused_and_an_admin_can_ask_again(client):
    url = (await client.post("/tasks/book", headers=ALICE)).json()["url"]
    await waiting(client, url, "question", "seat")
    await client.post("/ops/queues/default/pause", headers=ADMIN)
    answers = [
        await client.post(f"{url}/signals/seat", json={"row": n}, headers=ALICE) for n in (1, 2)
    ]
    assert answers[0].json()["status"] == "queued"
    assert "has been answered" in problem(answers[1], 409)
    await client.post(f"{url}/cancel", headers=ALICE)
    await client.post("/ops/queues/default/resume", headers=ADMIN)
    retried = await client.post(f"{url}/retry", json={"from_step": "seat"}, headers=ADMIN)
    assert retried.status_code == 200
    await waiting(client, url, "question", "seat")
