"""Steps and waits read no more as tasks wait or a parent has children. In work done, not time."""

import sqlalchemy

from longtasks.model.endings import Ending
from longtasks.model.names import new_id
from longtasks.model.records import NewTask
from longtasks.model.states import Outcome
from longtasks.model.steps import StepRow
from longtasks.store import attempts, enqueue, links, signals, steps, transitions, workers
from longtasks.store.conditions import WantedType
from longtasks.store.tables import Steps, Tasks

from .test_plans import MANY, WANTED, look_around, work_of

WAIT = StepRow("go", 0, 1, "signal", "waiting", 0.0)


async def with_a_worker(tasks):
    store = await tasks._service.open()
    await store.write(workers.join, workers.WorkerRow("w", "h", 1, 1, "[]", 0, 0, 9e9, False))
    return store


async def start(turn, name, count=1, parent=None):
    tasks = [NewTask(new_id(turn.now), name, "{}", "default", 60) for _ in range(count)]
    for task in tasks:
        task.parent, task.parent_claim = parent, 1
    await enqueue.enqueue(turn, [tasks])
    return [task.id for task in tasks]


async def succeed(turn, claimed):
    ends = [attempts.End(c.id, c.number, Ending(Outcome.SUCCEEDED, "1")) for c in claimed]
    assert await attempts.end(turn, ends) == [True] * len(claimed)


async def wait_and_wake(turn):
    (id,) = await start(turn, "work")
    await transitions.claim(turn, "w", WANTED, 1)
    assert await signals.wait_for(turn, steps.Save(id, 1, WAIT)) is True
    assert await transitions.wait(turn, [transitions.Unload(id, 1, 9e9, "[]")]) == {id}
    await signals.send(turn, signals.NewSignal("s", id, "go", "1", None, None), 1000)
    claimed = await transitions.claim(turn, "w", WANTED, 1)
    await steps.for_replay(turn, [id])
    assert await signals.take(turn, steps.Save(id, 2, WAIT._replace(status="succeeded")), "s")
    await succeed(turn, claimed)


async def test_nothing_reads_the_tasks_that_wait(tasks, engine):
    store, operations = await with_a_worker(tasks), [wait_and_wake, look_around]
    small = [await work_of(store, operation) for operation in operations]

    now = store.now()
    ids = [new_id(now) for _ in range(MANY)]
    task = {"name": "work", "blocked": 0, "priority": 0, "queue": "default", "args": "{}"}
    task |= {"resumes": True, "created_at": now, "run_at": now, "retention": 1}
    task |= {"status": "waiting", "waits": "[]", "wake_at": now + 9999}
    with engine.begin() as connection:
        connection.execute(sqlalchemy.insert(Tasks.__table__), [task | {"id": id} for id in ids])
        rows = [WAIT._asdict() | {"task_id": id} for id in ids]
        connection.execute(sqlalchemy.insert(Steps.__table__), rows)

    for statistics in "stale", "fresh":
        for operation, before in zip(operations, small, strict=True):
            after = await work_of(store, operation)
            assert 0 < after < before + MANY / 2, (operation.__name__, statistics, before, after)
        with engine.begin() as connection:
            connection.exec_driver_sql("ANALYZE")


async def test_the_end_of_a_child_does_not_read_its_siblings(tasks):
    store = await with_a_worker(tasks)
    await store.write(start, "parent")
    (parent,) = await store.write(transitions.claim, "w", [WantedType("parent", "default")], 1)

    async def add_children(count):
        ids = await store.write(start, "work", count, parent.id)
        await store.write(steps.await_tasks, steps.Save(parent.id, 1, WAIT), ids)

    async def end_three(turn):
        claimed = await transitions.claim(turn, "w", WANTED, 3)
        ids = [claim.id for claim in claimed]
        assert await steps.await_tasks(turn, steps.Save(parent.id, 1, WAIT), ids) is False
        await succeed(turn, claimed)
        await links.mark_seen(turn, parent, ids)

    await add_children(4)
    before = await work_of(store, end_three)
    await add_children(MANY)
    assert 0 < await work_of(store, end_three) < before + MANY / 2


async def test_the_end_of_a_parent_does_not_read_all_its_descendants(tasks):
    store = await with_a_worker(tasks)

    async def chain_but_for_its_top(turn, depth):
        parents = []
        for _ in range(depth):
            await start(turn, "work", parent=parents[-1].id if parents else None)
            parents += await transitions.claim(turn, "w", WANTED, 1)
        for parent in reversed(parents[1:]):
            await succeed(turn, [parent])
        return parents[:1]

    work = []
    for depth in 4, 100:
        top = await store.write(chain_but_for_its_top, depth)
        work.append(await work_of(store, lambda turn, top=top: succeed(turn, top)))
    assert 0 < work[1] < work[0] + 50
