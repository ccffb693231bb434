"""A task that writes while a transaction has its row locked: another caller's, or its own."""

from pathlib import Path

from sqlalchemy import NullPool, create_engine
from sqlalchemy.orm import Session

from longtasks import Context, LongTasks

from ..support.waiting import until

tasks = LongTasks()


@tasks.task
async def child() -> None: ...


def write(ctx: Context, what: str, own_session_on: str | None = None) -> str:
    Path("began").touch()
    until(Path("go").exists)
    session = Session(own_session_on and create_engine(own_session_on, poolclass=NullPool))
    try:
        if own_session_on:
            child.options(parent=ctx, session=session).enqueue_sync()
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
