"""The pages of a task's steps, and waiting tasks in the figures."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from longtasks import Context

from ..conftest import serving
from ..support.processes import ADMIN
from ..support.waiting import eventually, reaches
from .support import problem


@pytest.fixture
async def waiting(tasks):
    @tasks.task
    def part() -> int:
        return 7

    @tasks.task(queue="orders")
    async def order(ctx: Context):
        await ctx.step("part", part)
        for n in range(3):
            await ctx.step("poll", int, n)
        await ctx.receive("paid", bool)

    async with serving(tasks) as client:
        handle = await order.enqueue()
        await eventually(lambda: _waits_for_a_signal(handle))
        client.headers.update(ADMIN)
        yield client, handle


async def _waits_for_a_signal(handle):
    task = await handle.get()
    return task.status == "waiting" and task.waits[0].kind == "signal"


async def test_steps_are_paged_in_either_order(waiting):
    client, handle = waiting
    url = f"/tasks/{handle.id}/steps"

    async def pages(**query):
        found, cursor = [], ""
        while cursor is not None:
            page = (await client.get(url, params=query | {"cursor": cursor})).json()
            found.append([step["number"] for step in page["items"]])
            cursor = page["next"]
        return found, page["total"]

    assert await pages() == ([[1, 2, 3, 4, 5]], 5)
    assert await pages(limit=2) == ([[1, 2], [3, 4], [5]], 5)
    assert await pages(limit=2, order="newest") == ([[5, 4], [3, 2], [1]], 5)
    assert await pages(limit=2, from_step="poll") == ([[2, 3], [4, 5]], 4)
    part, poll, *_ = (await client.get(url)).json()["items"]
    assert (part["result"], part["task_status"], poll["task_status"]) == (7, "succeeded", None)
    for name, value, words in [
        ("cursor", "9" * 30, "cursor"),
        ("limit", 0, "limit"),
        ("order", "up", "newest"),
        ("from_step", "pol", "no step 'pol'"),
        ("from_step", "a\0", "not a name"),
    ]:
        assert words in problem(await client.get(url, params={name: value}), 422)


async def test_waiting_tasks_are_counted_and_canceled_in_bulk(waiting):
    client, handle = waiting

    async def figures():
        stats = (await client.get("/ops/stats")).json()
        (queue,) = [queue for queue in stats["queues"] if queue["name"] == "orders"]
        families = text_string_to_metric_families((await client.get("/ops/metrics")).text)
        (gauge,) = [family for family in families if family.name == "longtasks_tasks"]
        labels = {"name": "order", "status": "waiting"}
        groups = stats["counts"], stats["types"]["order"], queue["counts"]
        metric = sum(sample.value for sample in gauge.samples if sample.labels == labels)
        return [*(counts["waiting"] for counts in groups), metric]

    assert await figures() == [1, 1, 1, 1]
    assert (await client.post("/ops/cancel", json={"status": "waiting"})).json() == {"count": 1}
    await reaches(handle, "canceled")
    assert await figures() == [0, 0, 0, 0]
