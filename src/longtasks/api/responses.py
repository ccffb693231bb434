"""Answers that wait or stream, and so are sent once the host's dependencies have closed."""

import asyncio
from collections.abc import AsyncIterable, Awaitable, Callable, Mapping
from typing import Any, Self, TypeVarTuple

from fastapi import Request, Response
from starlette.types import Message, Receive, Scope, Send

from . import bodies
from .problems import REFUSALS, as_problem, is_for_the_host

Args = TypeVarTuple("Args")


def json_response(
    body: bytes | str, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(body, status, headers, "application/json")


class Nothing(Response):
    """Sends nothing, so that FastAPI runs its background tasks and closes what was `yield`ed."""

    def __init__(self) -> None:
        self.status_code, self.raw_headers, self.background = 200, [], None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self.background:
            await self.background()


class Slow(Response):
    """An answer that may take long. The host's dependencies are closed before it is sent."""

    body = b""


class Stream(Slow):
    """The pieces, under the status and headers of `head`."""

    def __init__(self, pieces: AsyncIterable[bytes], head: Response) -> None:
        self.status_code, self.raw_headers = head.status_code, head.raw_headers
        self._pieces, self.background = pieces, head.background

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = {"status": self.status_code, "headers": self.raw_headers}
        await send({"type": "http.response.start", **start})
        if scope["method"] != "HEAD":
            async with WhileConnected(receive):
                async for piece in self._pieces:
                    await send(part(piece))
        await send({"type": "http.response.body"})
        if self.background:
            await self.background()


def part(body: bytes) -> Message:
    return {"type": "http.response.body", "body": body, "more_body": True}


def streamed(response: Response) -> Stream:
    return Stream(bodies.spooled([response.body]), response)


def large_json(parts: bodies.Parts, status: int = 200) -> Stream:
    spool = bodies.spooled(parts)
    return Stream(spool, json_response(b"", status, {"Content-Length": str(spool.size)}))


class Later(Slow):
    """Made when it is sent. Headers that are set on it meanwhile are kept."""

    status_code = 202
    background = None

    def __init__(self, make: Callable[[*Args], Awaitable[Response]], *args: *Args) -> None:
        self.raw_headers, self._make, self._args = [], make, args

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._make(*self._args)
        except REFUSALS as error:
            if is_for_the_host(Request(scope), error):
                raise
            response = as_problem(error)
        response.raw_headers += self.raw_headers
        if len(response.body) > bodies.LARGE:
            response = streamed(response)
        await response(scope, receive, send)
        if self.background:
            await self.background()


class WhileConnected:
    """Ends its block quietly if the client goes away, so that abandoned waits cannot pile up."""

    def __init__(self, receive: Receive) -> None:
        self._receive, self._timeout = receive, asyncio.timeout(None)

    async def __aenter__(self) -> Self:
        await self._timeout.__aenter__()
        self._listener = asyncio.create_task(self._listen())
        return self

    async def _listen(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self.end()

    def end(self) -> None:
        if not self._timeout.expired():
            self._timeout.reschedule(0)

    async def __aexit__(self, *exception: Any) -> bool:
        self._listener.cancel()
        try:
            await self._timeout.__aexit__(*exception)
        except TimeoutError:
            return True
        return False
