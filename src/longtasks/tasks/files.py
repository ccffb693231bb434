"""Files that go into and come out of tasks. They are streamed, never held whole in memory."""

import contextlib
import hashlib
import io
import mimetypes
import re
import secrets
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import IO, Any, BinaryIO, Literal, Protocol, Self, TextIO, overload

from pydantic import (
    BaseModel,
    ModelWrapValidatorHandler,
    ValidationInfo,
    field_serializer,
    model_validator,
)
from starlette.datastructures import UploadFile

from ..errors import InvalidInput, show
from ..model.records import CHUNK, FileRow
from ..plumbing.bridge import run_blocking
from ..plumbing.jsontext import check_size, clean

_MEDIA_TYPE = re.compile(r"[\w.+-]{1,100}/[\w.+-]{1,150}(; ?charset=[\w-]{1,40})?", re.ASCII)
_DEVICE = re.compile(r"(CON(IN\$|OUT\$)?|PRN|AUX|NUL|(COM|LPT)[0-9¹²³]) *(\.|$)", re.IGNORECASE)


def safe_name(name: str) -> str:
    """Safe to put in a header, or to join to a folder on any system."""
    name = "".join(filter(str.isprintable, re.split(r"[/\\]", name)[-1]))
    # Windows reads a drive or a stream at a colon, and drops dots and spaces from the end.
    name = re.sub(r'[<>:"|?*]', "_", name).rstrip(". ") or "file"
    longest = 200 if len(name.encode()) <= 250 else 60  # a disk allows 255 bytes
    name = clean(name, 200 if name.isascii() else longest)
    return f"_{name}" if _DEVICE.match(name) else name


class ChunkStore(Protocol):
    """Where the chunks are."""

    @property
    def max_file_size(self) -> int: ...
    async def put_chunk(self, file: FileRow, number: int, data: bytes) -> None: ...
    async def get_chunk(self, file_id: str, number: int) -> bytes: ...


class File(BaseModel):
    """A file that belongs to a task."""

    name: str
    size: int
    media_type: str
    url: str

    _chunks: Any = None
    _source: Any = None

    @model_validator(mode="wrap")
    @classmethod
    def _from_store(
        cls, value: Any, handler: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        if isinstance(value, cls):
            return value
        # Only stored JSON may name a file, or a client could name someone else's.
        if not (isinstance(info.context, dict) and "chunks" in info.context):
            raise InvalidInput(
                "Not a file. Over HTTP, upload it as multipart/form-data. In Python, pass an "
                "UploadFile, a Path or bytes, and write a result to a ctx.file()."
            )
        file = handler(value)
        file._chunks = info.context["chunks"]
        return file

    @field_serializer("url", when_used="json")
    def _stored(self, url: str) -> str:
        if not url:
            raise InvalidInput(f"{self.name!r} is stored with no task. Write it to a ctx.file().")
        return url

    @classmethod
    def of(
        cls,
        source: "UploadFile | Path | bytes | File",
        *,
        name: str | None = None,
        media_type: str | None = None,
    ) -> "File":
        """Something to pass to `enqueue`, or to a task that a test calls directly."""
        if isinstance(source, File):
            name, media_type = name or source.name, media_type or source.media_type
        elif isinstance(source, UploadFile):
            name, media_type = name or source.filename, media_type or source.content_type
        elif isinstance(source, Path):
            if not source.is_file():
                raise InvalidInput(f"{show(str(source))} is not a file. Check the path.")
            name = name or source.name
        elif not isinstance(source, bytes):
            raise InvalidInput(
                f"{show(source)} is not a file. Pass an UploadFile, a Path or bytes."
            )
        file = cls._named(name or "", media_type)
        file._source = source
        with file._open_source() as stream:
            file.size = stream.seek(0, io.SEEK_END)
        return file

    @classmethod
    def _named(cls, name: str, media_type: str | None) -> "File":
        name = safe_name(name)
        if not (media_type and _MEDIA_TYPE.fullmatch(media_type)):
            media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
        return cls.model_construct(name=name, size=0, media_type=media_type, url="")

    @property
    def id(self) -> str:
        """The last part of `url`."""
        return self.url.rpartition("/")[2]

    @overload
    def open(self, mode: Literal["rb", "wb"] = "rb") -> BinaryIO: ...
    @overload
    def open(self, mode: Literal["r", "w"], **text_options: Any) -> TextIO: ...
    def open(self, mode: str = "rb", **text_options: Any) -> IO[Any]:
        """Like the built-in `open`. Text is UTF-8 unless `encoding` says otherwise."""
        stream: Any
        if mode in ("wb", "w") and self._chunks:
            stream = io.BufferedWriter(_Writer(self))
        elif mode in ("rb", "r"):
            stream = io.BufferedReader(_Reader(self))
        else:
            raise InvalidInput(
                f"Cannot open {self.name!r} with {mode!r}. Read with 'rb' or 'r', or write a "
                "ctx.file() with 'wb' or 'w'."
            )
        encoding = "utf-8-sig" if mode == "r" else "utf-8"
        if "b" not in mode:
            stream = io.TextIOWrapper(stream, **{"encoding": encoding, **text_options})
        return stream  # type: ignore[no-any-return]

    async def chunks(self) -> AsyncIterator[bytes]:
        """The content, for an `async def` that should not block its loop."""
        for number in range(-(-self.size // CHUNK)):
            yield await self._chunk(number)

    async def _chunk(self, number: int) -> bytes:
        if self._source is None:
            return await self._chunks.get_chunk(self.id, number)  # type: ignore[no-any-return]
        if isinstance(self._source, File):
            return await self._source._chunk(number)
        with self._open_source() as stream:
            stream.seek(number * CHUNK)
            return stream.read(CHUNK)

    @contextlib.contextmanager
    def _open_source(self) -> Iterator[IO[bytes]]:
        source = self._source
        if isinstance(source, UploadFile):
            yield source.file  # its request closes it
        else:
            with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as stream:
                yield stream

    def _row(self, *, attached: bool) -> FileRow:
        task_id = self.url.split("/")[2] if attached else None
        return FileRow(self.id, task_id, self.name, self.media_type, self.size)


def _attach(file: File, chunks: ChunkStore, task_id: str) -> File:
    file.url, file._chunks = f"/tasks/{task_id}/files/{secrets.token_hex(16)}", chunks
    return file


def create(chunks: ChunkStore, task_id: str, name: str, media_type: str | None) -> File:
    """An empty file of a running task."""
    file = _attach(File._named(name, media_type), chunks, task_id)
    file.open("wb").close()
    return file


async def upload(file: File, chunks: ChunkStore, task_id: str) -> str:
    """Stores a `File.of` for a task that is about to be created. Returns the content's digest."""
    check_size(f"The file {file.name!r}", file.size, chunks.max_file_size, "max_file_size")
    row, digest = _attach(file, chunks, task_id)._row(attached=False), hashlib.sha256()
    for number in range(max(1, -(-file.size // CHUNK))):
        data = await file._chunk(number)
        digest.update(data)
        await chunks.put_chunk(row, number, data)
    return digest.hexdigest()


class _Reader(io.RawIOBase):
    def __init__(self, file: File) -> None:
        self._file, self._position = file, 0
        self._number, self._data = -1, b""

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = 0) -> int:
        position = offset + (0, self._position, self._file.size)[whence]
        if position < 0:
            raise OSError(22, "Cannot seek before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._file.size:
            return 0
        number, start = divmod(self._position, CHUNK)
        if number != self._number:
            self._number, self._data = number, run_blocking(self._file._chunk(number))
        part = self._data[start : start + len(buffer)]
        buffer[: len(part)] = part
        self._position += len(part)
        return len(part)


class _Writer(io.RawIOBase):
    def __init__(self, file: File) -> None:
        self._file, self._pending, self._number = file, bytearray(), 0
        file.size = 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._file.size

    def write(self, data: Any) -> int:
        file, part = self._file, data[: CHUNK - len(self._pending)]
        limit = file._chunks.max_file_size
        check_size(f"The file {file.name!r}", file.size + len(part), limit, "max_file_size")
        self._pending += part
        file.size += len(part)
        if len(self._pending) == CHUNK:
            self._store()
            self._number += 1
            self._pending.clear()
        return len(part)

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._store()

    def _store(self) -> None:
        row = self._file._row(attached=True)
        run_blocking(self._file._chunks.put_chunk(row, self._number, bytes(self._pending)))
