"""A turn of the writer and a round of the reader are bounded in bytes."""

import asyncio
import sys
import threading
from pathlib import Path

import pytest

from longtasks.store import reads
from longtasks.store.engine.writer import TURN_BYTES

from ...conftest import sqlite_only
from ...support.waiting import eventually

PROGRAM = """
import asyncio, re, sys, threading, longtasks
tasks, together = longtasks.LongTasks(), threading.Barrier(32)

@tasks.task
def large() -> str:
    together.wait()
    return "x" * 15_000_000

@tasks.task
def takes(text: str) -> None: ...

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024

async def length(handle):
    return len(await handle.result())

async def main():
    await tasks.list()
    before = peak()
    if sys.argv[1] == "results":
        async with tasks:
            data = sum(await asyncio.gather(*map(length, await large.enqueue_many([{}] * 32))))
    else:
        data = 10**6 * len(await takes.enqueue_many({"text": f"{n:1000000}"} for n in range(300)))
    print(data, peak() - before)

asyncio.run(main())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It reads the peak of memory from /proc.")
@pytest.mark.parametrize(("kind", "size"), [("results", 480e6), ("arguments", 300e6)])
def test_large_values_all_at_once_take_at_most_twice_their_size(launch, kind, size):
    Path("program.py").write_text(PROGRAM)
    process = launch.python("program.py", kind)
    assert process.wait(110) == 0
    data, growth = map(int, process.output.splitlines()[-1].split())
    assert data == size
    assert growth <= 2 * size


async def test_a_small_write_passes_large_ones_and_each_kind_keeps_its_order(tasks):
    turns, gate = {}, asyncio.Event()

    async def note(turn, name, data):
        turns.setdefault(turn, []).append(name)

    store = await tasks._service.open()
    first = asyncio.ensure_future(store.write(lambda turn: gate.wait()))
    await eventually(lambda: store.writer.served)
    sizes = {
        "a": TURN_BYTES // 2,
        "b": TURN_BYTES // 2 - 9,
        "c": 3 * TURN_BYTES,
        "d": 10**5,
        "e": 1,
    }
    rest = asyncio.gather(*(store.write(note, name, bytes(n)) for name, n in sizes.items()))
    await asyncio.sleep(0)
    store.thread.post(gate.set)
    await asyncio.gather(first, rest)
    assert list(turns.values()) == [["a", "b", "e"], ["c"], ["d"]]


async def test_a_round_reads_one_large_value_and_shares_it(tasks):
    @tasks.task
    def text(size: int) -> str:
        return "x" * size

    async with tasks:
        handles = await text.enqueue_many({"size": n} for n in (10**5, 10**5 + 1, 1, 2))
        await asyncio.gather(*(handle.result() for handle in handles))
    store, gate, rounds = await tasks._service.open(), asyncio.Event(), []

    async def get(turn, ids):
        rows = await reads.get(turn, ids)
        rounds.append({len(row.result) - 2 for row in rows if hasattr(row, "result")})
        return rows

    first = asyncio.ensure_future(store.read(lambda turn: gate.wait()))
    await eventually(lambda: store.reader.served)
    rest = asyncio.gather(*(store.read_merged(get, handle.id) for handle in handles * 3))
    await asyncio.sleep(0)
    store.thread.post(gate.set)
    await first
    assert [row.id for row in await rest] == [handle.id for handle in handles * 3]
    assert rounds == [{1, 2}, {10**5}, {10**5 + 1}]


@sqlite_only
async def test_no_task_takes_the_slot_of_a_result_that_waits_for_its_turn(make_tasks, engine):
    tasks, most, together = make_tasks(concurrency=4), [], threading.Barrier(4)

    @tasks.task
    def large() -> str:
        with engine.connect() as connection:
            running = "SELECT count(*) FROM longtasks_tasks WHERE status = 'running'"
            most.append(connection.exec_driver_sql(running).scalar())
        together.wait(30)
        return "x" * TURN_BYTES

    async with tasks:
        for handle in await large.enqueue_many([{}] * 16):
            await handle.result()
    assert max(most) == 4
