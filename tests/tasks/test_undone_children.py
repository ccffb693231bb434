"""A start that is undone and made again is one child, in whichever run of the parent that is."""

import contextlib

import pytest
from sqlmodel import Session

from longtasks import Context, TooLarge


def rolled_back(session, start):
    start()
    session.rollback()


def closed(session, start):
    start()
    session.close()


def in_a_savepoint(session, start):
    savepoint = session.begin_nested()
    with session.begin_nested():
        start()
    savepoint.rollback()


def refused(session, start):
    with contextlib.suppress(TooLarge):
        start({"text": "x" * 2_000_000})


@pytest.mark.parametrize("undo", [rolled_back, closed, in_a_savepoint, refused])
@pytest.mark.parametrize("in_attempt", [1, 2])
@pytest.mark.parametrize("in_a_step", [False, True])
async def test_equal_children_keep_their_places(tasks, engine, undo, in_attempt, in_a_step):
    started = []

    @tasks.task
    async def child(text: str) -> None: ...

    def start_three(ctx) -> None:
        with Session(engine) as session:

            def start(*more):
                starter = child.options(parent=ctx, session=session)
                return starter.enqueue_many_sync([{"text": "same"}, *more])[0].id

            ids = [start()]
            session.commit()
            if undo is in_a_savepoint:
                ids.append(start())  # before the savepoint, so it stays
            if ctx.attempt == in_attempt:
                undo(session, start)
            ids += [start() for _ in range(3 - len(ids))]
            session.commit()
        started.append(ids)
        if ctx.attempt == 1:
            raise RuntimeError("Once more.")

    @tasks.task(retries=1, retry_delay=0)
    def parent(ctx: Context) -> None:
        return ctx.step_sync("start", start_three, ctx) if in_a_step else start_three(ctx)

    async with tasks:
        await (handle := await parent.enqueue()).result()
        assert started[0] == started[1] and len(set(started[0])) == 3
        assert (await handle.get()).children.total == 3
