"""A task as an HTTP answer, at once or after waiting for it."""

import contextlib
import json
import math
import time
from collections.abc import Callable
from datetime import datetime

from fastapi import Request, Response

from ..errors import InvalidInput, Unavailable, show
from ..model.records import TaskRow
from ..model.states import Status
from ..model.steps import StepKind
from ..model.views import render, render_in_parts
from ..runtime import Closing, Runtime
from ..tasks import operations
from ..tasks.service import Service
from ..tasks.why_queued import why_queued
from .bodies import LARGE
from .edge import absolute
from .listeners import Listeners
from .prefixes import WebhookPrefix
from .responses import Later, WhileConnected, json_response, large_json

LONGEST_WAIT = 60
# The most seconds in Retry-After: before a known time, and for what may come at any moment.
_LONGEST_PAUSE, _LONGEST_GUESS = 30, 10
WAIT_PARAMETER = {
    "name": "wait",
    "in": "query",
    "description": "Seconds to hold the answer until the task has finished or asks a question.",
    "schema": {"type": "number", "minimum": 0, "maximum": LONGEST_WAIT},
}


def wait_of(request: Request) -> float:
    if not (text := request.scope["query_string"] and request.query_params.get("wait")):
        return 0
    with contextlib.suppress(ValueError):
        if 0 <= (seconds := float(text)) <= LONGEST_WAIT:
            return seconds
    raise InvalidInput(f"wait: {show(text)} is not a number of seconds from 0 to {LONGEST_WAIT}.")


def pause_for(row: TaskRow, now: float) -> int:
    """Seconds until the task is worth another poll."""
    pause = row.run_at - now if row.status == Status.SCHEDULED else 1
    if row.status == Status.WAITING:
        waits = json.loads(row.waits or "[]")
        ends = [datetime.fromisoformat(wait["until"]) for wait in waits if wait["until"]]
        pause = min(ends).timestamp() - now if ends else math.inf
        if any(wait["kind"] != StepKind.SLEEP for wait in waits):
            # The longer nothing has come since it last woke, the less a late poll matters.
            pause = min(pause, (now - row.run_at) / 10, _LONGEST_GUESS)
    return math.ceil(min(max(pause, 1), _LONGEST_PAUSE))


def _questions(row: TaskRow) -> list[object]:
    waits = json.loads(row.waits) if row.waits else []
    return [wait for wait in waits if wait["kind"] == StepKind.QUESTION]


class Answers:
    def __init__(self, service: Service, runtime: Callable[[], Runtime | None]) -> None:
        self._service, self.runtime = service, runtime
        self.webhook_prefix = WebhookPrefix(service)
        self.listeners = Listeners()

    def require_running(self, request: Request) -> None:
        """A start that nothing will run must not be answered with a 202."""
        self.webhook_prefix.watch(request.scope["router"])  # a mounted app is first seen here
        if runtime := self.runtime():
            runtime.host.app = runtime.host.app or request.app
        elif self._service.settings.run_tasks:
            raise Unavailable(
                "longtasks has not started, because the lifespan of the app that includes its "
                "router never ran. For a mounted app, put `async with tasks:` in the outer app's "
                "lifespan. In a test, use `with TestClient(app)` or longtasks.testing.isolated()."
            )

    async def next_state(self, row: TaskRow, timeout: float, *, to_end: bool) -> TaskRow:
        """Raises `Closing` when the server is shutting down."""
        runtime = self.runtime()
        if runtime and runtime.closing.is_set():
            raise Closing
        waits = runtime.client_waits if runtime else set()
        return await operations.wait(self._service, row, timeout, to_end=to_end, waits=waits)

    async def after_wait(self, request: Request, row: TaskRow, wait: float) -> TaskRow:
        if wait and not row.finished:
            with contextlib.suppress(Closing):
                async with WhileConnected(request.receive):
                    row = await self._hold(row, wait)
            if not row.finished:
                with contextlib.suppress(Unavailable):  # an old state beats losing the task's id
                    row = await operations.get(self._service, row.id, whole=row.args is not None)
        return row

    async def _hold(self, row: TaskRow, wait: float) -> TaskRow:
        """Until the task has finished, or has a new question for the caller."""
        if known := _questions(row):
            # The caller may not have seen it yet. But with no hold at all, a loop would spin.
            wait = min(wait, pause_for(row, self._service.store.now()))
        deadline = time.monotonic() + wait
        while not row.finished and (left := deadline - time.monotonic()) > 0:
            row = await self.next_state(row, left, to_end=False)
            asked = _questions(row)
            if any(question not in known for question in asked):
                break
            known = asked
        return row

    def task(self, row: TaskRow, base: str, *, admin: bool, status: int = 200) -> Response:
        if row.result and len(row.result) > LARGE:
            return large_json(render_in_parts(row, base, admin=admin), status)
        response = json_response(render(row, base, admin=admin), status)
        if not row.finished:
            pause = pause_for(row, self._service.store.now())
            response.raw_headers.append((b"retry-after", b"%d" % pause))
        return response

    async def polled(self, row: TaskRow, base: str, admin: bool) -> Response:
        """For an admin, a queued task comes with the reason why it has not started."""
        service, why = self._service, None
        if admin and row.status == Status.QUEUED:
            why = await service.read(why_queued, service.types, row.id)
        if not why:
            return self.task(row, base, admin=admin)
        rest = render(row, base, admin=True).removeprefix(b"{")
        response = json_response(b'{"why_queued":%b,%b' % (why.model_dump_json().encode(), rest))
        response.raw_headers.append((b"retry-after", b"1"))
        return response

    async def accepted(
        self, request: Request, row: TaskRow, base: str, wait: float, *, admin: bool
    ) -> Response:
        if wait and not row.finished:
            return Later(self._accepted_after, request, row, base, wait, admin)
        response = self.task(row, base, admin=admin, status=202)
        url = absolute(request, f"{base}/tasks/{row.id}").encode("latin-1")
        response.raw_headers += [(b"location", url), (b"operation-location", url)]
        if row.finished:
            response.raw_headers.append((b"retry-after", b"1"))
        return response

    async def _accepted_after(
        self, request: Request, row: TaskRow, base: str, wait: float, admin: bool
    ) -> Response:
        row = await self.after_wait(request, row, wait)
        return await self.accepted(request, row, base, 0, admin=admin)
