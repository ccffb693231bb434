"""Calls that wait for the database, and the reader, which serves many in one round."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...errors import LongTasksError, Unavailable
from ...plumbing import heap
from ...plumbing.bridge import LoopThread, Reply, settle
from .database import Channel, Closed
from .room import LARGE
from .runner import Operation
from .turn import LATER, Turn

log = logging.getLogger("longtasks")

ROUND_CALLS = 500
_TRIM_EVERY = 2**23


@dataclass(slots=True)
class Call:
    """An operation that waits for its turn.

    An operation may raise a `LongTasksError` to refuse, but only before it has written anything. A
    caller with a `Reply` can be told that the database is down; a call with a callback is tried
    until it is written.
    """

    operation: Operation
    item: Any
    merged: bool
    reply: Reply[Any] | Callable[[Any], None]
    since: float
    size: int = 0  # in bytes. That of a read is not known, unless it has proved large
    on_locked: Callable[[Exception], None] | None = None
    blocked: bool = False  # its last try may have met a lock of the host's


Results = list[tuple[Call, object]]


async def perform(turn: Turn, calls: list[Call]) -> Results:
    results: Results = []
    groups: dict[Operation, list[Call]] = {}
    for call in calls:
        groups.setdefault(call.operation, []).append(call)
    for operation, group in groups.items():
        turn.operation = operation
        if group[0].merged:
            results += zip(group, await operation(turn, [c.item for c in group]), strict=True)
            continue
        for call in group:
            try:
                results.append((call, await operation(turn, *call.item)))
            except Unavailable:
                raise
            except LongTasksError as refusal:
                results.append((call, refusal))
    return results


def answer(results: Results) -> None:
    settle([(call.reply, value) for call, value in results if isinstance(call.reply, Reply)])
    for call, value in results:
        if not isinstance(reply := call.reply, Reply):
            reply(value)


class CallQueue:
    """Takes calls from any thread, and serves them on the store's loop."""

    def __init__(self, thread: LoopThread, channel: Channel, now: Callable[[], float]) -> None:
        self._thread, self.channel, self._now = thread, channel, now
        self._waiting: deque[Call] = deque()
        self._awake = asyncio.Event()
        self._closed = self.in_demand = self._rung = False
        self.served = 0
        self._bulk = 0  # bytes of large values since the heap was last trimmed
        self.on_demand: Callable[[], None] | None = None  # hears of each change of `in_demand`

    def submit(self, call: Call) -> None:
        self._waiting.append(call)
        if self._closed:
            self._refuse(self._take())
        else:
            if not self.in_demand:
                self._set_demand(True)
            if not self._rung:  # once for each burst of calls
                self._rung = True
                self._thread.post(self._wake_for_calls)

    def _wake_for_calls(self) -> None:
        self._rung = False
        if self._waiting:  # a round that was under way may have taken them
            self._awake.set()

    def wake(self) -> None:
        self._awake.set()

    def _set_demand(self, in_demand: bool) -> None:
        self.in_demand = in_demand
        if on_demand := self.on_demand:
            on_demand()

    def _take(self, count: int | None = None) -> list[Call]:
        self._awake.clear()
        count = count or len(self._waiting)
        self.served += count
        return [self._waiting.popleft() for _ in range(count)]

    def _put_back(self, calls: list[Call]) -> None:
        self.served -= len(calls)
        self._waiting.extendleft(reversed(calls))
        if self._waiting:
            self._awake.set()

    def _refuse(self, calls: list[Call]) -> None:
        settle((call.reply, Closed()) for call in calls if isinstance(call.reply, Reply))

    async def run(self) -> None:
        while not self._closed:
            await self._awake.wait()
            self._set_demand(True)
            try:
                await self._serve()
            except Exception:  # or every later call would hang
                log.exception("Internal error in the store.")
            if self._bulk > _TRIM_EVERY:
                self._bulk = 0
                heap.trim()
            self._set_demand(bool(self._waiting))
        self._refuse(self._take())

    def close(self) -> None:
        """Ends `run` after one more round."""
        self._closed = True
        self.wake()

    async def _serve(self) -> None:
        raise NotImplementedError


class Reader(CallQueue):
    """A round reads the small values of a bounded number of calls, and one large value."""

    async def _serve(self) -> None:
        groups: dict[object, list[Call]] = {}
        large: list[Call] = []
        for call in self._take(min(len(self._waiting), ROUND_CALLS)):
            if not call.size:
                groups.setdefault(call.operation if call.merged else id(call), []).append(call)
            elif not large or (call.operation, call.item) == (large[0].operation, large[0].item):
                groups["large"] = large
                large.append(call)
            else:
                self._waiting.append(call)
                self.served -= 1
        down: Exception | None = None
        for calls in groups.values():
            try:
                if down:
                    raise down
                try:
                    results = await self._read(calls)
                except Unavailable:  # the connection may have died while it was idle
                    results = await self._read(calls)
            except Exception as error:
                down = error if isinstance(error, Unavailable) else None
                results = [(call, error) for call in calls]
            for call in (call for call, value in results if value is LATER):
                call.size = LARGE
                self._waiting.append(call)
            answer([result for result in results if result[1] is not LATER])
        self._put_back([])

    async def _read(self, calls: list[Call]) -> Results:
        await self.channel.sync_clock()
        turn = Turn(self.channel, self._now())
        turn.shared = calls[0].merged and len(calls) > 1 and not calls[0].size
        return await perform(turn, calls)
