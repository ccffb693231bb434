"""Whose task starts next, with real workers on both databases."""

import asyncio
import itertools
from collections import Counter

import pytest

from longtasks import Context, Limit, LongTasks, Retry, Unavailable
from longtasks.store.engine.turn import Topic
from longtasks.testing import isolated

from ..conftest import serving
from ..support.waiting import eventually
from .test_limits import running


class Line:
    """Tasks that note their starts, and end only when the test lets them."""

    def __init__(self):
        self.started, self._tickets = [], asyncio.Semaphore(0)

        async def work(ctx: Context, n: int = 0) -> None:
            self.started.append((ctx.owner, n))
            await self._tickets.acquire()

        self.work = work

    async def step(self, count=1):
        """Ends one task at a time, and gives the owners of those that start in their place."""
        first = len(self.started)
        for number in range(first, first + count):
            self._tickets.release()
            await eventually(lambda n=number: len(self.started) > n)
        return [owner for owner, _ in self.started[first:]]


async def fill(type, owner, count):
    await type.options(owner=owner).enqueue_many({"n": n} for n in range(count))


@pytest.mark.parametrize("busy", [["a"], [None], ["a", "b", None]], ids=str)
@pytest.mark.parametrize(
    "options",
    [{}, {"limit": 1}, {"limit": Limit(2, per="owner")}, {"limit": Limit(1, per="n")}],
    ids=["plain", "limit", "per owner", "per argument"],
)
async def test_a_newcomer_gets_the_next_turn_and_then_only_its_share(make_tasks, busy, options):
    tasks, line = make_tasks(concurrency=1), Line()
    work = tasks.task(line.work, **options)
    for owner in busy:
        await work.options(owner=owner).enqueue_many([{}] * 300)
    async with tasks:
        await eventually(lambda: line.started)
        await line.step(2 * len(busy))
        await work.options(owner="new").enqueue_many([{}] * 3)
        turns = await line.step(3 * (len(busy) + 1))
    assert turns[0] == "new"
    assert Counter(turns) == dict.fromkeys([*busy, "new"], 3)


async def test_an_owner_s_tasks_start_as_they_came_due_whatever_their_types(make_tasks):
    tasks, line = make_tasks(concurrency=1), Line()
    types = [tasks.task(line.work, name=name) for name in "xyz"]
    for n in range(6):
        await types[n % 3].options(owner="many types").enqueue(n)
    await fill(types[0], "one type", 6)
    await types[1].options(owner="one type", priority=1).enqueue(-1)
    async with tasks:
        await eventually(lambda: line.started)
        await line.step(12)
    assert line.started == [("one type", -1)] + [
        (owner, n) for n in range(6) for owner in ("many types", "one type")
    ]


@pytest.mark.parametrize("options", [{"limit": 5}, {"rate": "100/1s"}], ids=str)
async def test_a_type_with_rules_is_not_passed_over_while_plain_tasks_flow(make_tasks, options):
    tasks, line = make_tasks(concurrency=1), Line()
    plain, ruled = tasks.task(line.work), tasks.task(line.work, name="ruled", **options)
    await fill(plain, None, 10)
    async with tasks:
        await eventually(lambda: line.started)
        await line.step(2)
        await ruled.options(priority=1).enqueue(n=100)
        await line.step(3)
    assert [n for _, n in line.started] == [0, 1, 2, 100, 3, 4]


async def test_a_large_claim_whose_commit_fails_runs_each_task_once(make_tasks, monkeypatch):
    tasks, ran = make_tasks(concurrency=50), []

    @tasks.task
    async def note(ctx: Context, n: int) -> None:
        ran.append((n, ctx.attempt))

    handles = await note.enqueue_many({"n": n} for n in range(50))
    channel, failed = tasks._service.store.writer.channel, []
    commit = channel.commit

    async def fail_once(topics):
        if Topic.TASK in topics and not failed:
            failed.append(await asyncio.sleep(0))  # the worker makes its attempts meanwhile
            raise Unavailable("The commit is lost.")
        await commit(topics)

    monkeypatch.setattr(channel, "commit", fail_once)
    async with tasks:
        await asyncio.gather(*(handle.result() for handle in handles))
    assert failed and ran == [(n, 1) for n in range(50)]


async def test_a_stream_of_newcomers_does_not_starve_a_long_line(make_tasks):
    tasks, line = make_tasks(concurrency=1), Line()
    work = tasks.task(line.work)
    await fill(work, "long", 100)
    async with tasks:
        await eventually(lambda: line.started)
        turns = []
        for n in range(12):
            await work.options(owner=f"new {n}").enqueue()
            turns += await line.step()
    assert turns.count("long") >= 2
    assert len(set(turns)) >= 6


@pytest.mark.parametrize("workers", [1, 3])
async def test_more_owners_than_a_claim_can_see_all_get_their_turns(make_tasks, workers):
    owners, started = [f"owner {n}" for n in range(150)], []

    async def work(ctx: Context, n: int) -> None:
        started.append((ctx.owner, n))

    everyone = [make_tasks(concurrency=5) for _ in range(workers)]
    types = [tasks.task(work) for tasks in everyone]
    await fill(types[0], "owner 75", 600)
    await asyncio.gather(*(fill(types[0], owner, 2) for owner in owners if owner != "owner 75"))
    async with running(*everyone):
        await eventually(lambda: len(started) == 898)
    others = [place for place, (owner, _) in enumerate(started) if owner != "owner 75"]
    assert others[-1] < 400


async def test_an_owner_with_other_work_still_gets_a_scarce_place(make_tasks):
    tasks, line = make_tasks(concurrency=2), Line()
    gpu = tasks.task(line.work, name="gpu", limit=1)
    click = tasks.task(name="click")(lambda: None)
    for owner in "abc":
        await fill(gpu, owner, 20)
    async with tasks:
        await eventually(lambda: line.started)
        turns = []
        for _ in range(9):
            await (await click.options(owner="a").enqueue()).result()
            turns += await line.step()
    assert Counter(turns) == dict.fromkeys("abc", 3)


async def test_owners_take_turns_at_a_key_that_is_full(make_tasks):
    tasks, line = make_tasks(concurrency=8), Line()
    work = tasks.task(line.work, limit=Limit(1, per="n"))
    await work.options(owner="a").enqueue_many([{}] * 100)
    async with tasks:
        await eventually(lambda: line.started)
        await line.step(3)
        await work.options(owner="b").enqueue_many([{}] * 3)
        turns = await line.step(7)
    assert turns.count("b") == 3


async def test_owners_alternate_at_one_child_process(work, make_tasks):
    work.tasks.configure(processes=1)
    first = await work.square_in_child.options(owner="a").enqueue_many([{"n": 1}] * 20)
    second = await work.square_in_child.options(owner="b").enqueue_many([{"n": 1}] * 3)
    async with work.tasks:
        await asyncio.gather(*(handle.result() for handle in first[:4] + second))
    tasks = [await handle.get() for handle in first[:3] + second]
    assert [task.owner for task in sorted(tasks, key=lambda t: t.started_at)] == [*"ababab"]


async def test_a_job_takes_one_of_the_next_slots_beside_a_backlog(make_tasks):
    tasks, line = make_tasks(concurrency=1), Line()
    await fill(tasks.task(line.work), None, 200)
    async with tasks:
        await tasks.jobs.save("beat", task="work", every="1d", args={"n": -1}, start_at="1d")
        await eventually(lambda: line.started)
        for _ in range(3):
            await tasks.jobs.run("beat")
            await line.step(2)
            assert (None, -1) in line.started[-2:]


def test_a_task_that_comes_due_again_goes_behind_those_due_before_it():
    tasks, started = LongTasks(), []

    @tasks.task(rate="1/1s")
    async def poll(ctx: Context, n: int) -> None:
        started.append(n)
        raise Retry(after="1s")

    with isolated(tasks) as kit:
        poll.enqueue_many_sync({"n": n} for n in range(5))
        kit.advance("9.5s")
    assert started == list(itertools.islice(itertools.cycle(range(5)), 10))


async def test_only_what_clients_have_started_counts_against_them(make_tasks):
    tasks = make_tasks(max_pending=3, max_pending_per_owner=2, run_tasks=False)
    mail = tasks.task(name="mail", expose=True)(lambda: None)
    await mail.options(delay="30d", owner="a").enqueue_many([{}] * 10)

    def user(who: str) -> str:
        return who

    async with serving(tasks, user=user) as client:
        answers = [await client.post("/tasks/mail", params={"who": who}) for who in "aaabb"]
        assert [answer.status_code for answer in answers] == [202, 202, 429, 202, 429]
        await tasks.handle(answers[0].json()["id"]).cancel()
        assert (await client.post("/tasks/mail", params={"who": "b"})).status_code == 202
