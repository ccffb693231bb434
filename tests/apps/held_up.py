"""A task that writes while a transaction has its row locked: another caller's, or its own."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sqlalchemy import NullPool, create_engine
from sqlalchemy.orm import Session

from longtasks import Context, LongTasks

from ..support.waiting import until

tasks = LongTasks()


@tasks.task
async def child() -> None: ...


def write(ctx: Context, what: str, url: str, own_session: str = "committed") -> str:
    session = Session(create_engine(url, poolclass=NullPool))
    start = child.options(parent=ctx, session=session).enqueue_sync
    with ThreadPoolExecutor() as pool:
        pool.submit(start).result() if own_session == "open, in a pool" else start()
    if own_session == "committed":
        session.commit()
    Path("began").touch()
    until(Path("go").exists)
    try:
        if what == "step":
            ctx.step_sync("one", lambda: 1)
        elif what == "checkpoint":
            ctx.checkpoint(1)
        else:
            child.options(parent=ctx).enqueue_sync()
    finally:
        session.rollback()
        Path("ended").touch()
    return what


in_thread = tasks.task(write, name="in_thread", unique=True)
in_process = tasks.task(write, name="in_process", unique=True, executor="process")
