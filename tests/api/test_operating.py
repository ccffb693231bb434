"""The admin routes on tasks, and the routes under /ops."""

import os
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from longtasks import LongTasks

from ..conftest import serving, sqlite_only
from ..support.waiting import eventually, reaches
from .support import UNKNOWN, problem, start


async def start_any(client, **body):
    response = await client.post("/tasks", json=body)
    assert response.status_code == 202, response.text
    return response.json()


@sqlite_only
async def test_an_admin_starts_any_type(as_admin):
    body = {"name": "hidden", "args": {"n": 7}, "priority": 3, "owner": "alice"}
    task = (await as_admin.post("/tasks?wait=60", json=body)).json()
    assert task | body == task and (task["result"], task["queue"]) == (7, "back")
    keyed = [as_admin.post("/tasks", json=body, headers={"Idempotency-Key": "k"}) for _ in "ab"]
    assert len({(await post).json()["id"] for post in keyed}) == 1
    later = await as_admin.post("/tasks", json={"name": "hidden", "delay": "10m"})
    assert (later.json()["status"], later.headers["retry-after"]) == ("scheduled", "30")
    for change, words in (
        ({"name": "hiden"}, "Did you mean 'hidden'"),
        ({"name": "longtasks.webhook"}, "not started by hand"),
        ({"args": {"n": "x"}}, "'x'"),
        ({"delay": "soon"}, "not a duration"),
        ({"delay": 1, "run_at": "2127-01-01T00:00Z"}, "Keep one"),
        ({"priority": 2**31}, "priority"),
        ({"owner": "\0"}, "NUL"),
        ({"priorty": 1}, "unknown name"),
    ):
        assert words in problem(await as_admin.post("/tasks", json=body | change), 422)


async def test_retry_attempts_and_delete(as_admin):
    url = (await start(as_admin, "crash", wait=60))["url"]
    Path("mended").touch()
    assert (await as_admin.post(f"{url}/retry")).json()["error"] is None
    assert (await as_admin.get(f"{url}?wait=60")).json()["result"] == "mended"
    assert "is succeeded" in problem(await as_admin.post(f"{url}/retry"), 409)
    first, second = (await as_admin.get(f"{url}/attempts")).json()["items"]
    assert (first["number"], first["outcome"], first["log"]) == (1, "failed", ["trying"])
    assert "KeyError: 'private text'" in first["traceback"] and first["worker"]
    assert (second["outcome"], second["traceback"]) == ("succeeded", None)
    assert first["started_at"] and first["finished_at"]

    unfinished = await start(as_admin, "gated")
    assert "Cancel it first" in problem(await as_admin.delete(unfinished["url"]), 409)
    assert (await as_admin.delete(url)).status_code == 204
    for gone in url, f"/tasks/{UNKNOWN}", "/tasks/%00":
        for method, part in ("GET", ""), ("DELETE", ""), ("POST", "/retry"), ("GET", "/attempts"):
            problem(await as_admin.request(method, gone + part), 404)


async def test_cancel_and_retry_act_on_all_that_match(as_admin, tasks):
    async def act(verb, **match):
        return (await as_admin.post(f"/ops/{verb}", json=match)).json()["count"]

    @tasks.task
    async def many() -> None: ...

    await many.options(delay="1h").enqueue_many([{}] * 600)
    kept = await start_any(as_admin, name="hidden", delay="1h", owner="alice")
    await start(as_admin, "crash", wait=60)
    for body in None, {"nmae": "many"}:  # a slip must not cancel everything
        problem(await as_admin.post("/ops/cancel", json=body), 422)
    assert await act("cancel", owner="bob") == await act("cancel", status="failed") == 0
    assert await act("cancel", name="many") == 600
    assert (await as_admin.get(kept["url"])).json()["status"] == "scheduled"
    assert await act("cancel") == 1
    assert await act("retry") == 1
    assert await act("retry", status=["canceled"], owner="alice") == 1
    assert (await as_admin.get(f"{kept['url']}?wait=60")).json()["status"] == "succeeded"


async def test_stats_metrics_workers_and_queues_agree_with_what_happened(as_admin, tasks):
    for name in "double", "double", "crash":
        await start(as_admin, name, wait=60)
    await reaches(tasks.handle((await start(as_admin, "gated"))["id"]), "running")
    assert (await as_admin.post("/ops/queues/back/pause")).json()["paused"]
    held = await start_any(as_admin, name="hidden")

    stats = (await as_admin.get("/ops/stats")).json()
    counts = {"queued": 1, "running": 1, "succeeded": 2, "failed": 1}
    assert stats["counts"] == counts | {"scheduled": 0, "waiting": 0, "canceled": 0}
    assert (stats["types"]["double"]["succeeded"], stats["workers"]) == (2, 1)
    back, default = stats["queues"]
    assert (back["name"], back["paused"], back["counts"]["queued"]) == ("back", True, 1)
    assert (default["paused"], default["waiting_seconds"]) == (False, 0)
    assert len(stats["throughput"]) == 60

    text = (await as_admin.get("/ops/metrics")).text
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert samples["longtasks_tasks", "double", "succeeded"] == 2
    assert samples["longtasks_transitions_total", "crash", "failed"] == 1
    assert samples["longtasks_queue_paused", "back"] == samples["longtasks_workers",] == 1
    assert samples["longtasks_queue_waiting_seconds", "back"] >= back["waiting_seconds"]

    (worker,) = (await as_admin.get("/ops/workers")).json()["items"]
    assert (worker["pid"], worker["running"], worker["concurrency"]) == (os.getpid(), 1, 32)
    problem(await as_admin.post("/ops/queues/a%00/pause"), 422)
    await as_admin.post("/ops/queues/back/resume")
    assert (await as_admin.get(f"{held['url']}?wait=60")).json()["status"] == "succeeded"


@sqlite_only
async def test_task_types_are_described(as_admin):
    types = {t["name"]: t for t in (await as_admin.get("/ops/task-types")).json()["items"]}
    assert (types["double"]["description"], types["double"]["exposed"]) == (
        "Doubles a number.",
        True,
    )
    assert types["double"]["args_schema"]["properties"]["n"]["type"] == "integer"
    assert (types["hidden"]["exposed"], types["copy"]["executor"]) == (False, "thread")
    assert "longtasks.webhook" not in types


@sqlite_only
async def test_health_says_which_parts_run(make_tasks):
    tasks = make_tasks(run_jobs=False)
    async with serving(tasks) as client:
        health = {"status": "ok", "database": "ok", "worker": "ok", "scheduler": "off"}
        assert (await client.get("/ops/health")).json() == health
        assert (await client.head("/ops/health")).status_code == 200
        tasks._runtime.begin_stop()
        await tasks._runtime.closing.wait()
        assert "worker: stopped" in problem(await client.get("/ops/health"), 503)


async def test_health_is_503_while_the_database_is_down(own_cluster):
    async with serving(LongTasks(database_url=own_cluster.url)) as client:

        async def answers(status):
            return (response := await client.get("/ops/health")).status_code == status and response

        own_cluster.stop()
        response = await eventually(lambda: answers(503))
        assert problem(response, 503).startswith("database: ") and response.headers["retry-after"]
        assert str(own_cluster.port) not in response.text
        own_cluster.start()
        await eventually(lambda: answers(200))
