"""A small forum whose upkeep is declared in longtasks.toml."""

import asyncio
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from fastapi import FastAPI

from longtasks import LongTasks, Task, TaskError

SCHEMA = """
CREATE TABLE IF NOT EXISTS posts (spam INTEGER, created TEXT DEFAULT CURRENT_TIMESTAMP);
CREATE TABLE IF NOT EXISTS outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, message TEXT);
CREATE TABLE IF NOT EXISTS statistics (name TEXT PRIMARY KEY, value INTEGER);
CREATE TABLE IF NOT EXISTS views (page TEXT PRIMARY KEY, count INTEGER);
"""

tasks = LongTasks()
app = FastAPI()
app.include_router(tasks.router())
views: Counter[str] = Counter()


@contextmanager
def database() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect("forum.db", timeout=30)) as db, db:
        db.executescript(SCHEMA)
        yield db


@tasks.task
def update_statistics() -> None:
    with database() as db:
        db.execute("REPLACE INTO statistics SELECT 'posts', count(*) FROM posts WHERE NOT spam")


@tasks.task
def delete_spam(expiration_days: int) -> int:
    with database() as db:
        stale = "DELETE FROM posts WHERE spam AND created < datetime('now', ?)"
        return db.execute(stale, [f"-{expiration_days} days"]).rowcount


@tasks.task
def back_up(folder: Path) -> None:
    if not folder.is_dir():
        raise TaskError(f"There is no folder {folder}. Create it, and resume the job.")
    with database() as db, closing(sqlite3.connect(folder / "forum.db")) as copy:
        db.backup(copy)


@tasks.task
def send_emails() -> None:
    """Delivers to a folder. A real site would call its mail server here."""
    Path("sent").mkdir(exist_ok=True)
    with database() as db:
        for number, message in db.execute("SELECT id, message FROM outbox").fetchall():
            Path(f"sent/{number}.eml").write_text(message, "utf-8")
            db.execute("DELETE FROM outbox WHERE id = ?", [number])
            db.commit()


@tasks.on("started")
def before(task: Task) -> None:
    print(f"{task.job} started", flush=True)


@tasks.on("finished")
def after(task: Task) -> None:
    print(f"{task.job} {task.status}", flush=True)


@app.get("/pages/{page}")
async def show_page(page: str) -> dict[str, str]:
    views[page] += 1
    return {"page": page}


@tasks.each_process(every="1m")
async def flush_views() -> None:
    """It shares the event loop with `show_page`, so the counter needs no lock."""
    global views
    counted = views.copy()
    await asyncio.to_thread(add_views, counted)
    views -= counted  # only now, so that a failed write is tried again


def add_views(counted: Counter[str]) -> None:
    add = "INSERT INTO views VALUES (?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count"
    with database() as db:
        db.executemany(add, counted.items())
