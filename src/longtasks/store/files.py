"""Files, in chunks small enough that writing one holds up nobody else's commit."""

from typing import NamedTuple

from ..errors import NotFound
from .sql import Turn, among

CHUNK = 2**19


class FileRow(NamedTuple):
    id: str
    task_id: str | None
    name: str
    media_type: str
    size: int


_TOUCH = """
INSERT INTO longtasks_files (id, task_id, name, media_type, size, touched_at)
VALUES (:id, :task_id, :name, :media_type, :size, :now)
ON CONFLICT (id) DO UPDATE SET size = excluded.size, touched_at = excluded.touched_at
"""
_PUT = """
INSERT INTO longtasks_chunks (file_id, number, data) VALUES (:id, :number, :data)
ON CONFLICT (file_id, number) DO UPDATE SET data = excluded.data
"""


async def put(turn: Turn, file: FileRow, number: int, data: bytes) -> None:
    await turn.rows(_TOUCH, **file._asdict(), now=turn.now)
    await turn.rows(_PUT, id=file.id, number=number, data=data)


async def chunk(turn: Turn, file_id: str, number: int) -> bytes:
    sql = "SELECT data FROM longtasks_chunks WHERE file_id = :id AND number = :number"
    for (data,) in await turn.rows(sql, id=file_id, number=number):
        return bytes(data)
    raise NotFound("The file was deleted with its task. Read it within the task's retention.")


async def get(turn: Turn, file_id: str) -> FileRow | None:
    sql = f"SELECT {', '.join(FileRow._fields)} FROM longtasks_files WHERE id = :id"
    return next(map(FileRow._make, await turn.rows(sql, id=file_id)), None)


async def discard(turn: Turn, ids: list[str]) -> None:
    """Marks for the next pruning those of the files that no task took."""
    sql = f"UPDATE longtasks_files SET touched_at = 0 WHERE id {among('ids')} AND task_id IS NULL"
    await turn.rows(sql, ids=ids)
