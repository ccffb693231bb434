"""Limits, rates and paused queues, with several workers racing."""

import asyncio
import contextlib
import json
import threading
from collections import Counter

import pytest

from longtasks import ConfigError, Context, Limit, Rate
from longtasks.store import candidates, limits, pauses
from longtasks.store.engine.turn import Turn

from ..conftest import postgres_only
from ..support.proxy import Proxy
from ..support.waiting import eventually, reaches


@contextlib.asynccontextmanager
async def running(*all_tasks):
    async with contextlib.AsyncExitStack() as stack:
        for tasks in all_tasks:
            await stack.enter_async_context(tasks)
        yield


@pytest.mark.parametrize(
    ("limit", "share"),
    [
        (2, lambda name, owner, customer: name),
        (Limit(2, name="gpu"), lambda name, owner, customer: "all"),
        (Limit(2, per="owner"), lambda name, owner, customer: (name, owner)),
        (Limit(2, per="customer", name="api"), lambda name, owner, customer: customer),
    ],
    ids=["type", "shared", "owner", "argument"],
)
async def test_a_limit_is_reached_and_never_passed(make_tasks, limit, share):
    now, peak, filled = Counter(), Counter(), asyncio.Event()

    async def use(ctx: Context, name: str, customer: int) -> None:
        key = share(name, ctx.owner, customer)
        now[key] += 1
        peak[key] = max(peak[key], now[key])
        await filled.wait()
        await asyncio.sleep(0.001)
        now[key] -= 1

    workers = [make_tasks() for _ in range(3)]
    for tasks in workers:
        types = {name: tasks.task(use, name=name, limit=limit) for name in "ab"}
    given = [(name, f"u{n % 2}", n % 3) for n in range(40) for name in "ab"]
    async with running(*workers):
        handles = await asyncio.gather(
            *(types[name].options(owner=owner).enqueue(name, c) for name, owner, c in given)
        )
        expected = {share(*one): 2 for one in given}
        await eventually(lambda: now == expected)
        filled.set()
        await asyncio.gather(*(handle.result() for handle in handles))
    assert peak == expected


async def test_a_full_limit_key_is_blocked_keeps_its_order_and_blocks_no_other(make_tasks, engine):
    tasks, order, go = make_tasks(concurrency=4), [], asyncio.Event()

    @tasks.task(limit=Limit(1, per="owner"))
    async def export(ctx: Context, n: int) -> None:
        if ctx.owner == "greedy":
            await go.wait()
            order.append(n)

    many = await export.options(owner="greedy").enqueue_many({"n": n} for n in range(2500))
    modest = await export.options(owner="modest").enqueue(0)
    async with tasks:
        await modest.result()
        with engine.connect() as connection:
            sql = "SELECT count(*) FROM longtasks_tasks WHERE blocked = 1"
            assert connection.exec_driver_sql(sql).scalar() >= 2490
        await many[1].cancel()
        assert (await many[2].get()).status == "queued"
        go.set()
        await many[20].result()
    assert order[:20] == [0, *range(2, 21)]


async def test_parked_tasks_move_on_when_a_deploy_raises_the_limit(make_tasks):
    async def forever(customer: int) -> None:
        await asyncio.Event().wait()

    old, new = make_tasks(), make_tasks()
    new.task(forever, limit=Limit(2, per="customer"))
    handles = await old.task(forever, limit=Limit(1, per="customer")).enqueue_many(
        [{"customer": 1}] * 3
    )
    async with old:
        await reaches(handles[0], "running")
        async with new:
            await reaches(handles[1], "running")
            assert (await handles[2].get()).status == "queued"


async def test_a_shared_rate_holds_in_every_window(make_tasks):
    async def call() -> None: ...

    workers = [make_tasks() for _ in range(3)]
    for tasks in workers:
        types = [tasks.task(call, name=name, rate=Rate("7/200ms", name="vendor")) for name in "ab"]
    async with running(*workers):
        handles = await asyncio.gather(*(types[n % 2].enqueue() for n in range(30)))
        starts = sorted([(await reaches(handle, "succeeded")).started_at for handle in handles])
    assert (
        min((late - early).total_seconds() for early, late in zip(starts, starts[7:], strict=False))
        >= 0.2
    )


async def test_a_start_in_a_turn_that_stalled_counts_from_its_claim(tasks, monkeypatch):
    @tasks.task(rate="1/1h")
    async def call() -> None: ...

    store, oldest = tasks._service.store, candidates.oldest

    async def stall(*arguments):
        store.skew = 60
        return await oldest(*arguments)

    monkeypatch.setattr(candidates, "oldest", stall)
    async with tasks:
        before = store.now()
        await (await call.enqueue()).result()
        starts = await store.read(Turn.value, "SELECT starts FROM longtasks_rate_logs")
    assert json.loads(starts)[0][0] >= before + 60


async def test_a_turn_that_stalled_sees_the_starts_of_the_meantime(tasks):
    @tasks.task(rate="1/1s")
    async def call() -> None: ...

    store, (rule,) = tasks._service.store, call._definition.rules

    async def read(turn):
        return (await limits.rate_logs(turn, {rule.id: rule}, 0))[rule.id]

    async def stall_and_read(turn):
        store.skew += 60
        turn.now += 60  # for a moment it stands for another worker's turn
        (log := await read(turn)).add(1)
        await limits.put_rate_logs(turn, [log])
        turn.now -= 60
        return (await read(turn)).used

    await tasks._service.open()
    assert await store.write(stall_and_read) == 1


async def test_a_paused_queue_starts_nothing_anywhere_until_it_is_resumed(make_tasks):
    tasks, admin = make_tasks(), make_tasks()

    async def mail() -> None: ...

    plain = tasks.task(mail, queue="mail")
    limited = tasks.task(mail, queue="mail", name="limited", limit=1)
    other = tasks.task(mail, name="other")
    async with tasks:
        await admin._service.write(pauses.set_paused, "mail", True)
        held = [await plain.enqueue(), await limited.enqueue()]
        await (await other.enqueue()).result()
        assert [(await handle.get()).status for handle in held] == ["queued"] * 2
        await admin._service.write(pauses.set_paused, "mail", False)
        await asyncio.gather(*(handle.result() for handle in held))


@pytest.mark.parametrize(
    ("text", "count", "period"),
    [("100/1m", 100, 60), (" 5 / second", 5, 1), ("10/h", 10, 3600), ("2/PT3S", 2, 3)],
)
def test_rates_as_people_write_them(text, count, period):
    assert (Rate(text).count, Rate(text).period) == (count, period)


@pytest.mark.parametrize("text", ["100", "0/1m", "1/0s", "many/1m", "1/fortnight", 5])
def test_a_bad_rate_shows_a_good_one(text):
    with pytest.raises(ConfigError, match="100/1m"):
        Rate(text)


@pytest.mark.parametrize("guard", ["limit", "limit key", "job", "serial"])
async def test_abandoned_code_fills_its_place_until_it_returns(make_tasks, monkeypatch, guard):
    monkeypatch.setattr("longtasks.worker.attempt.ABANDON_AFTER", 0.01)
    workers, starts, go = [make_tasks(), make_tasks()], [], threading.Event()

    def deaf() -> None:
        starts.append(go.is_set())
        go.wait()

    async def other() -> None: ...

    limit = {"limit": 1, "limit key": Limit(1, per="owner")}.get(guard)
    for tasks in workers:
        slow, quick = tasks.task(deaf, limit=limit, timeout="20ms"), tasks.task(other)

    async def start(name):
        if limit:
            return await slow.enqueue()
        name = name if guard == "serial" else "job"
        await tasks.jobs.save(name, task="deaf", every="1d", serial=guard == "serial")
        return await tasks.jobs.run(name)

    async with running(*workers):
        await reaches(await start("first"), "failed")
        second = await start("second")
        await (await quick.enqueue()).result()
        assert (await second.get()).attempts == 0
        go.set()
        await second.result()
    assert starts == [False, True]


@postgres_only
async def test_a_worker_that_is_cut_off_stops_what_must_run_alone_and_no_more(
    make_tasks, database_url, engine
):
    events = []

    async def hold(ctx: Context, label: str) -> None:
        events.append((label, ctx.attempt, "began"))
        try:
            await asyncio.Event().wait()
        finally:
            events.append((label, ctx.attempt, "ended"))

    def count(attempt, what):
        return sum(event[1:] == (attempt, what) for event in events)

    options = {"limit": {"limit": 1}, "order": {"ordered_by": "label"}, "job": {}, "plain": {}}
    with contextlib.closing(Proxy(database_url)) as proxy:
        cut_off, other = make_tasks(database_url=proxy.url, lease=4), make_tasks(lease=4)
        for tasks in cut_off, other:
            types = {name: tasks.task(hold, name=name, **how) for name, how in options.items()}
        async with cut_off:
            await other.jobs.save(
                "job", task="job", every="1d", start_at="1d", args={"label": "job"}
            )
            for name in options:
                await (other.jobs.run(name) if name == "job" else types[name].enqueue(name))
            await eventually(lambda: count(1, "began") == 4)
            await eventually(lambda: not cut_off._runtime.worker.keeper.extra_time)
            async with other:
                proxy.cut(True)
                await eventually(lambda: count(2, "began") == 4)
                assert set(events[4:7]) == {
                    (label, 1, "ended") for label in ("limit", "order", "job")
                }
                assert count(1, "ended") == 3
                proxy.cut(False)

                def crashes():
                    with engine.connect() as connection:
                        sql = "SELECT sum(crashes) FROM longtasks_tasks"
                        return connection.exec_driver_sql(sql).scalar()

                await eventually(lambda: count(1, "ended") == 4 and crashes() == 0)
