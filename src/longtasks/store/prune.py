"""Deleting tasks, and the files that no task holds. Every step is bounded."""

from .sql import ROW, SKIP_LOCKED, Turn, among, rows_in

BATCH = 1000
# Seconds for which an expired task stays, hidden, so that whoever was waiting gets its result.
GRACE = 10
_ABANDONED = 3600  # seconds after which an upload that never got its task is given up

_DELETE = [
    f"DELETE FROM longtasks_tasks WHERE id {among('ids')}",
    *(
        f"DELETE FROM longtasks_{table} WHERE task_id {among('ids')}"
        for table in ("attempts", "reports", "checkpoints", "outputs", "keys", "links")
    ),
    f"DELETE FROM longtasks_links WHERE needs {among('ids')}",
    # Chunks go later, a few at a time.
    f"UPDATE longtasks_files SET task_id = NULL, touched_at = 0 WHERE task_id {among('ids')}",
]
_EXPIRED = f"FROM longtasks_tasks WHERE expires_at <= :now - {GRACE:.1f} ORDER BY expires_at"
_LOOSE = f"FROM longtasks_files WHERE task_id IS NULL AND touched_at + {_ABANDONED} < :now"
_DELETE_CHUNKS = f"""
DELETE FROM longtasks_chunks WHERE {
    rows_in(f"SELECT {ROW} FROM longtasks_chunks WHERE file_id {among('ids')} LIMIT 16")
} RETURNING 1
"""
_DELETE_FILES = f"""
DELETE FROM longtasks_files AS f WHERE id {among("ids")}
AND NOT EXISTS (SELECT 1 FROM longtasks_chunks WHERE file_id = f.id)
"""


async def delete(turn: Turn, ids: list[str]) -> None:
    if ids:
        for statement in _DELETE:
            await turn.rows(statement, ids=ids)
        turn.news.add("task")


async def is_due(turn: Turn) -> bool:
    sql = f"SELECT EXISTS (SELECT 1 {_EXPIRED}) OR EXISTS (SELECT 1 {_LOOSE})"
    return bool((await turn.rows(sql, now=turn.now))[0][0])


async def some(turn: Turn) -> bool:
    """Deletes a batch of what has expired. True if there may be more."""
    tasks = await turn.rows(f"SELECT id {_EXPIRED} LIMIT {BATCH} {SKIP_LOCKED}", now=turn.now)
    await delete(turn, [id for (id,) in tasks])
    files = await turn.rows(f"SELECT id {_LOOSE} LIMIT 16 {SKIP_LOCKED}", now=turn.now)
    if files:
        await turn.rows(_DELETE_CHUNKS, ids=[id for (id,) in files])
        await turn.rows(_DELETE_FILES, ids=[id for (id,) in files])
    return len(tasks) == BATCH or bool(files)
