"""No work waits for other work, and none is lost when the system has no thread to give."""

import asyncio
import contextlib
import contextvars
import queue
import threading

import pytest

from longtasks.plumbing.threads import Threads


@pytest.fixture
def threads():
    with contextlib.closing(Threads()) as pool:
        yield pool


async def test_calls_that_wait_for_each_other_all_run_at_once(threads):
    for count in 2, 50, 7, 80:  # some find idle threads, and some too few
        barrier = threading.Barrier(count, timeout=30)
        places = await asyncio.gather(*(threads.call(barrier.wait) for _ in range(count)))
        assert sorted(places) == list(range(count))


def test_work_that_many_threads_add_between_quick_calls_all_runs_at_once(threads):
    barrier, ended = threading.Barrier(8 * 10, timeout=30), queue.SimpleQueue()

    def add():
        for function in [int, int, barrier.wait] * 10:
            threads.run(contextvars.Context(), ended.put, function)

    for _ in range(8):
        threading.Thread(target=add).start()
    assert {type(ended.get(timeout=60)) for _ in range(8 * 30)} == {int}


def test_work_that_waits_at_the_close_still_runs(threads):
    barrier, ended = threading.Barrier(20, timeout=30), queue.SimpleQueue()
    for _ in range(20):
        threads.run(contextvars.Context(), ended.put, barrier.wait)
    threads.close()
    assert sorted(ended.get(timeout=60) for _ in range(20)) == list(range(20))


@pytest.mark.parametrize("allowed", [0, 1, 3])
async def test_work_for_which_there_is_no_thread_is_refused(threads, monkeypatch, allowed):
    start, left, release = threading.Thread.start, [True] * allowed, threading.Event()

    def start_or_refuse(thread):
        if not left:
            raise RuntimeError("can't start new thread")
        left.pop()
        start(thread)

    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", start_or_refuse)
        calls = [threads.call(lambda: release.wait(30)) for _ in range(6)]
        endings = asyncio.as_completed(calls)
        for _ in range(6 - allowed):
            with pytest.raises(RuntimeError, match="new thread"):
                await next(endings)
    release.set()
    assert [await ending for ending in endings] == [True] * allowed
    assert await threads.call(int) == 0
