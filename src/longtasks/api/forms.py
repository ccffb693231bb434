"""The arguments of a task type that takes files, as a form sends them."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

from fastapi import Request
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser

from ..errors import InvalidInput
from ..plumbing import jsontext
from ..settings import Settings
from ..tasks.signature import FormFields, Signature
from . import reading

MULTIPART = "multipart/form-data"
FORMS = ("application/x-www-form-urlencoded", MULTIPART)
MOST_FILES, MOST_FIELDS = 100, 1000


class _Parser(MultiPartParser):
    """Starlette's, which bounds only each field and takes a form that stops short for whole."""

    spool_max_size = 2**16  # the rest of a file goes to disk, so many files take little memory
    complete = False

    def __init__(self, request: Request, settings: Settings) -> None:
        super().__init__(
            request.headers,
            request.stream(),
            max_files=MOST_FILES,
            max_fields=MOST_FIELDS,
            max_part_size=settings.max_args_size,
        )
        self._settings = settings
        self._in_part = self._in_fields = 0

    def on_part_begin(self) -> None:
        super().on_part_begin()
        self._in_part = 0

    def on_part_data(self, data: bytes, start: int, end: int) -> None:
        if self._current_part.file:
            self._in_part += end - start
            limit = self._settings.max_file_size
            jsontext.check_size("A file", self._in_part, limit, "max_file_size")
        else:
            self._in_fields += end - start
            limit = self._settings.max_args_size
            jsontext.check_size("The form's text", self._in_fields, limit, "max_args_size")
        super().on_part_data(data, start, end)

    def on_end(self) -> None:
        self.complete = True

    async def whole(self) -> FormData:
        form = await self.parse()
        if not self.complete:
            for file in self._files_to_close_on_error:
                file.close()
            raise MultiPartException("It has no closing boundary.")
        return form


@contextlib.asynccontextmanager
async def read(
    request: Request, signature: Signature, settings: Settings
) -> AsyncIterator[FormFields]:
    """Uploads wait in temporary files, so one that is cut off never reaches the database."""
    if reading.media_type(request) == MULTIPART:
        most = settings.max_file_size * len(signature.files) + 2 * settings.max_args_size
        limited = Request(request.scope, reading.capped(request, most, "max_file_size"))
        try:
            form = await _Parser(limited, settings).whole()
        except MultiPartException as error:
            raise HTTPException(
                400, f"The form cannot be read. {error.message} Send a whole, valid {MULTIPART}."
            ) from None
    else:
        receive = reading.capped(request, settings.max_args_size, "max_args_size")
        form = await Request(request.scope, receive).form(max_part_size=settings.max_args_size)
    try:
        fields = await _json_parts(form, signature, settings)
        for name in [name for name in form if name not in fields]:
            values = [value_of(signature.schema, name, value) for value in form.getlist(name)]
            if values := [value for value in values if value is not None]:
                if name in signature.files and any(isinstance(value, str) for value in values):
                    raise InvalidInput(
                        f"{name}: got text, not an upload; with curl write -F {name}=@file."
                    )
                if name in signature.files and name not in signature.lists and len(values) > 1:
                    raise InvalidInput(f"{name}: got {len(values)} files. Send one.")
                many = name in signature.lists and not isinstance(values[0], list)
                fields[name] = values if many or len(values) > 1 else values[0]
        yield FormFields(signature.with_digits(fields))
    finally:
        await form.close()


async def _json_parts(form: FormData, signature: Signature, settings: Settings) -> dict[str, Any]:
    """Whole values sent as JSON files, which can say what a field cannot, such as [] or null."""
    parts = {
        name: part
        for name, part in form.items()
        if isinstance(part, UploadFile)
        and (name not in signature.files or part.filename == "/json")  # no real file's name
        and (part.content_type or "").lower().startswith("application/json")
        and len(form.getlist(name)) == 1
    }
    size = sum(part.size or 0 for part in parts.values())
    jsontext.check_size("The form's JSON", size, settings.max_args_size, "max_args_size")
    return {name: jsontext.parse_exactly(await part.read()) for name, part in parts.items()}


def value_of(schema: dict[str, Any], name: str, value: UploadFile | str) -> Any:
    """A form has only text. Arguments of other types are read as JSON; a blank is left out."""
    if isinstance(value, UploadFile):
        return value if value.filename or value.size else None
    if name not in schema["properties"]:
        return value
    if texts := [
        k for k in _kinds(schema["properties"][name], schema) if k.get("type") == "string"
    ]:
        return value if value or any(not k.keys() & {"format", "enum"} for k in texts) else None
    try:
        return jsontext.parse_exactly(value.encode(errors="surrogatepass")) if value else None
    except InvalidInput:
        return value


def _kinds(part: dict[str, Any], schema: dict[str, Any], depth: int = 5) -> list[dict[str, Any]]:
    """The schemas that one value of a field may have. The depth ends a type that holds itself."""
    if "$ref" in part:
        inner = [schema["$defs"][part["$ref"].rpartition("/")[2]]]
    else:
        inner = part.get("anyOf") or [part.get("items")]
    if not (depth and isinstance(inner[0], dict)):
        return [part]
    return [kind for option in inner for kind in _kinds(option, schema, depth - 1)]
