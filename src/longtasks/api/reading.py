"""Reading a request: its headers, and a body that is strict and bounded."""

import codecs
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from fastapi import Request, Response
from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

from .. import errors
from ..plumbing import jsontext
from ..tasks.service import Service
from .problems import REFUSALS

Handler = Callable[[Request], Coroutine[Any, Any, Response]]
_MOST_NAMES = 100


def header(request: Request, name: bytes) -> str | None:
    """Quicker than `request.headers.get`, which raises and catches for an absent header."""
    for key, value in request.scope["headers"]:
        if key == name:
            return value.decode("latin-1")  # type: ignore[no-any-return]
    return None


def media_type(request: Request) -> str:
    return (header(request, b"content-type") or "").partition(";")[0].strip().lower()


def _declared_size(request: Request) -> int:
    declared = header(request, b"content-length") or ""
    return int(declared[:20]) if declared.isdecimal() else 0


def capped(request: Request, limit: int, setting: str) -> Receive:
    """Gives the request's body, refusing it as soon as it is known to be too large."""
    jsontext.check_size("The body", _declared_size(request), limit, setting)
    # Not its `receive`, which has no more to give if the host's code has read the body already.
    received, pieces = 0, request.stream()

    async def receive() -> Message:
        nonlocal received
        received += len(piece := await anext(pieces, b""))
        jsontext.check_size("The body", received, limit, setting)
        return {"type": "http.request", "body": piece, "more_body": bool(piece)}

    return receive


@dataclass(slots=True)
class _Replay:
    """Receives the messages that have been heard, and then the rest of the request."""

    heard: list[Message]
    rest: Receive
    limit: int
    records: bool = False  # it adds the rest to `heard` for later readers, up to the limit
    bounded: bool = False  # it refuses a body past the limit
    place: int = 0
    size: int = 0

    async def __call__(self) -> Message:
        self._check_size()  # or a second reader would wait for more of a body that has ended
        if self.place == len(self.heard):
            if not self.records or self.size > self.limit:
                return await self.rest()
            self.heard.append(await self.rest())
        message, self.place = self.heard[self.place], self.place + 1
        self.size += len(message.get("body", b""))
        self._check_size()
        return message

    def _check_size(self) -> None:
        if self.bounded:
            jsontext.check_size("The body", self.size, self.limit, "max_args_size")


async def replayable(request: Request, service: Service) -> Request:
    """The request, with a body that can still be read after `copy_of` it has been."""
    if request.scope["method"] in ("GET", "HEAD"):
        return request
    heard: list[Message] = []
    limit, size = service.settings.max_args_size, 0
    # As on any route, the body comes first, so that a slow sender holds no database session.
    more = media_type(request) != "multipart/form-data" and _declared_size(request) <= limit
    while more and size <= limit:
        heard.append(message := await request.receive())
        size, more = size + len(message.get("body", b"")), message.get("more_body", False)
    return Request(request.scope, _Replay(heard, request.receive, limit))


def copy_of(request: Request, *, bounded: bool = True) -> Request:
    """For a dependency, which may read the body first, as one that checks a signature does.

    If it is not `bounded`, it reads on past the limit, of which later copies are then told.
    """
    if isinstance(receive := request.receive, _Replay):
        receive = _Replay(receive.heard, receive.rest, receive.limit, True, bounded)
    return Request(request.scope, receive)


async def read_json(request: Request, service: Service) -> bytes:
    """The text of a JSON object. With no body, it is empty."""
    body, value = await read_value(request, service)
    if body and not isinstance(value, dict):
        raise errors.InvalidInput(f"The body is {errors.show(value)}. Send a JSON object.")
    return body


async def read_value(request: Request, service: Service) -> tuple[bytes, object]:
    """Any JSON, as text and as a value."""
    limit, size, parts = service.settings.max_args_size, 0, []
    jsontext.check_size("The body", _declared_size(request), limit, "max_args_size")
    async for piece in request.stream():
        parts.append(piece)
        if (size := size + len(piece)) > limit:
            jsontext.check_size("The body", size, limit, "max_args_size")
    body = b"".join(parts)
    if not is_json(request) and _trimmed(body):
        kind = media_type(request)
        raise HTTPException(
            415,
            f"The Content-Type header is {errors.show(kind) if kind else 'missing'}. "
            "Send 'Content-Type: application/json'.",
        )
    return parsed(body)


def is_json(request: Request) -> bool:
    return (kind := media_type(request)) == "application/json" or kind.endswith("+json")


def _trimmed(body: bytes) -> bytes:
    return body.removeprefix(codecs.BOM_UTF8).strip()


def parsed(body: bytes) -> tuple[bytes, object]:
    return (text, jsontext.parse(text)) if (text := _trimmed(body)) else (b"", None)


class _Checked(Request):
    """Gives FastAPI a body that `read_json` has passed, and holds a refusal back for `admin`."""

    text = b""
    value: object = None

    async def body(self) -> bytes:
        return self.text

    async def json(self) -> Any:
        return self.value


def with_checked_body(service: Service, handler: Handler) -> Handler:
    async def handle(request: Request) -> Response:
        checked = _Checked(request.scope, request.receive)
        try:
            checked.text = await read_json(request, service)
            value = jsontext.parse_exactly(checked.text or b"{}")
            if len(value) > _MOST_NAMES:  # or each would get an error of its own
                raise errors.InvalidInput(
                    f"The body has {len(value):,} names. Send only those that this route takes."
                )
            checked.value = value
        except REFUSALS as refusal:  # a stranger must hear 401 first
            request.scope["longtasks.refusal"] = refusal
        return await handler(checked)

    return handle
