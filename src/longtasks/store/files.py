"""Files, in chunks small enough that writing one holds up nobody else's commit."""

from typing import NamedTuple

from sqlmodel import col, select, update

from ..errors import NotFound
from ..model.records import FileRow
from .engine.runner import Runner
from .engine.sql import columns, equal, is_in, param, upsert
from .engine.turn import Turn
from .tables import Chunks, Files

_PUT_FILE = upsert(Files, "size", "touched_at")
_PUT_CHUNK = upsert(Chunks)
_CHUNK = select(Chunks.data).where(*equal(Chunks, "file_id", "number"))
_FILE = select(*columns(Files, FileRow)).where(*equal(Files, "id"))
_ATTACH = update(Files).where(is_in(Files.id, "ids")).values(task_id=param("task_id"))
_DISCARD = (
    update(Files).where(is_in(Files.id, "ids"), col(Files.task_id).is_(None)).values(touched_at=0)
)


class StoredChunks(NamedTuple):
    """The `ChunkStore` of a database."""

    runner: Runner
    max_file_size: int

    async def put_chunk(self, file: FileRow, number: int, data: bytes) -> None:
        await self.runner.write(_put, file, number, data)

    async def get_chunk(self, file_id: str, number: int) -> bytes:
        return await self.runner.read(_chunk, file_id, number)


async def _put(turn: Turn, file: FileRow, number: int, data: bytes) -> None:
    await turn.rows(_PUT_FILE, **file._asdict(), touched_at=turn.now)
    await turn.rows(_PUT_CHUNK, file_id=file.id, number=number, data=data)


async def _chunk(turn: Turn, file_id: str, number: int) -> bytes:
    for data in await turn.column(_CHUNK, file_id=file_id, number=number):
        return bytes(data)
    raise NotFound("The file was deleted with its task. Read it within the task's retention.")


async def get(turn: Turn, file_id: str) -> FileRow | None:
    return await turn.record(FileRow, _FILE, id=file_id)


async def attach(turn: Turn, task_id: str, ids: list[str]) -> None:
    await turn.rows(_ATTACH, task_id=task_id, ids=ids)


async def discard(turn: Turn, ids: list[str]) -> None:
    """Marks for the next pruning those of the files that no task took."""
    await turn.rows(_DISCARD, ids=ids)
