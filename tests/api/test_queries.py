"""A query parameter is never ignored where that would change what the request means."""

import pytest
from fastapi import APIRouter, Depends, FastAPI, Query
from fastapi.security import APIKeyQuery
from pydantic import BaseModel

from ..conftest import serving, sqlite_only
from ..support.processes import ADMIN
from .support import problem, start

pytestmark = sqlite_only


async def test_a_destructive_route_refuses_what_it_does_not_know(as_admin, tasks):
    waiting = (await as_admin.post("/tasks", json={"name": "hidden", "delay": "1h"})).json()
    failed = await start(as_admin, "crash", wait=60)
    await tasks.jobs.save("nightly", task="hidden", every="1d")
    for path in "/ops/cancel", "/ops/retry":
        detail = problem(await as_admin.post(f"{path}?name=other", json={}), 422)
        assert "'name'" in detail and "body" in detail
    for method, path in (
        ("POST", f"{waiting['url']}/cancel"),
        ("POST", f"{failed['url']}/retry"),
        ("DELETE", failed["url"]),
        ("DELETE", "/jobs/nightly"),
        ("PATCH", "/jobs/nightly"),
        ("POST", "/jobs/nightly/pause"),
        ("POST", "/jobs/nightly/run"),
        ("POST", "/ops/queues/default/pause"),
    ):
        response = await as_admin.request(method, f"{path}?dry_run=1", json={})
        assert "'dry_run'" in problem(response, 422)
    assert [(task.status, task.attempts) for task in (await tasks.list()).items] == [
        ("failed", 1),
        ("scheduled", 0),
    ]
    assert not (await tasks.jobs.get("nightly")).paused


@pytest.mark.parametrize("match", [{"name": None}, {"owner": None}, {"status": []}])
async def test_an_empty_filter_does_not_widen_a_bulk_action(as_admin, match):
    waiting = (await as_admin.post("/tasks", json={"name": "hidden", "delay": "1h"})).json()
    for path in "/ops/cancel", "/ops/retry":
        assert "leave the filter out" in problem(await as_admin.post(path, json=match), 422)
    assert (await as_admin.get(waiting["url"])).json()["status"] == "scheduled"


async def test_a_misspelt_parameter_is_refused_with_the_right_name(as_admin, tasks):
    url = (await start(as_admin, "double", wait=60))["url"]
    for method, path, said in (
        ("GET", "/tasks?stauts=failed", "mean 'status'"),
        ("GET", "/tasks?status[]=failed", "mean 'status'"),
        ("GET", "/tasks?JOB=nightly", "mean 'job'"),
        ("GET", "/tasks?name=a&name=b", "more than once"),
        ("GET", "/jobs?dueBefore=2027-01-01T00:00Z", "mean 'due_before'"),
        ("GET", f"{url}?wiat=1", "mean 'wait'"),
        ("POST", "/jobs/run-due?wiat=1", "mean 'wait'"),
        ("POST", "/tasks/double?wiat=1", "mean 'wait'"),
        ("POST", "/tasks/double?webhook_url=x", "mean 'webhook'"),
        ("POST", "/tasks/double?n=21", "body"),
    ):
        assert said in problem(await as_admin.request(method, path), 422)
    assert len((await tasks.list()).items) == 1
    for path in "/tasks?status=failed&status=queued&", "/jobs?", f"{url}?":
        assert (await as_admin.get(f"{path}_=1&lang=cs&state=x&page=2")).status_code == 200
    assert (await as_admin.post("/tasks/double?utm_source=mail")).status_code == 202


async def test_the_hosts_own_parameters_pass_everywhere(tasks):
    class Display(BaseModel):
        limits: int = 0

    def of_the_app(display: Display = Query()): ...  # noqa: B008
    def of_a_router(region: str = Query("", alias="x-region")): ...
    def replaced(): ...
    def replacement(trace: str = ""): ...

    api_key = APIKeyQuery(name="key")

    def member(team: str, key=Depends(api_key), _=Depends(replaced)):
        return key

    def staff(game: str = ""):
        return game == "on"

    def paid(waits: str):
        return True

    @tasks.task(expose=Depends(paid))
    async def checked() -> None: ...

    app, outer = FastAPI(dependencies=[Depends(of_the_app)]), APIRouter()
    outer.include_router(tasks.router(user=member, admin=staff), prefix="/{team}")
    app.include_router(outer, prefix="/teams", dependencies=[Depends(of_a_router)])
    app.dependency_overrides[replaced] = replacement
    own = "limits=1&x-region=eu&key=alice&game=on&trace=1"
    async with serving(tasks, app) as client:
        assert (await client.get(f"/teams/a/tasks?{own}")).status_code == 200
        assert (await client.post(f"/teams/a/tasks/checked?{own}&waits=1")).status_code == 202
        assert (await client.post(f"/teams/a/ops/retry?{own}", json={})).status_code == 200
        problem(await client.post("/teams/a/ops/retry?team=b", json={}, headers=ADMIN), 422)
        problem(await client.post("/teams/a/ops/retry?name=b", json={}), 401)
