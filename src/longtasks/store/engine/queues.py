"""The one writer of a process, which commits what is waiting at once; and its one reader."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Protocol

from ...errors import LongTasksError, Unavailable
from ...plumbing import heap
from ...plumbing.bridge import LoopThread, Reply, settle
from .database import Channel, Closed, Full, Locked, Silent, may_be_the_callers
from .room import LARGE, Room
from .runner import ONE_STATEMENT, Operation
from .turn import LATER, Topic, Turn

log = logging.getLogger("longtasks")

# Seconds that a caller waits. A lock is usually brief; an outage is better reported at once.
PATIENCE_LOCKED, PATIENCE_DOWN = 5.0, 1.5
TURN_BYTES = 2**22  # of small calls, and again of large ones. One that is larger still goes alone
ROUND_CALLS = 500
_TRIM_EVERY = 2**23
_CROWD = 4  # calls in one commit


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


class Claimer(Protocol):
    """The worker's part in each turn."""

    def wake(self) -> None: ...
    def free(self) -> int: ...
    async def claim(self, turn: Turn, free: int) -> Callable[[], None]:
        """Returns what to do after the commit."""

    def turn_failed(self) -> None:
        """It may have committed all the same."""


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


class _CallQueue:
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


class Reader(_CallQueue):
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


class Writer(_CallQueue):
    """There is no timer: an idle writer commits at once, a busy one batches what came meanwhile."""

    claimer: Claimer | None = None
    failure: Unavailable | None = None
    room: Room
    starting: Operation  # the one that creates tasks
    after_calls: Callable[[Turn], Awaitable[None]]
    on_commit: Callable[[set[Topic]], None]

    def __init__(self, thread: LoopThread, channel: Channel, now: Callable[[], float]) -> None:
        super().__init__(thread, channel, now)
        self._singly: list[Call] = []
        self._held: list[Call] = []  # too large for the disk, but they must not be lost
        self._turn_wanted = self._crowded = False

    def wake(self) -> None:
        """Asks for a whole turn, with the claimer's part."""
        self._turn_wanted = True
        self._awake.set()

    def _take(self, count: int | None = None) -> list[Call]:
        calls = super()._take(count)
        self._crowded = len(calls) > _CROWD
        return calls

    async def _serve(self) -> None:
        # A copy, since other threads add to it meanwhile.
        if not self._turn_wanted and self._is_one_statement(waiting := self._waiting.copy()):
            return await self._autocommit(self._one_turn_of(self._take(len(waiting))))
        if self.room.trouble:
            self._singly = list(filter(self._admit, self._singly))
        # What a failed turn held is tried one call at a time, so that a bad one fails alone.
        for _ in range(len(self._singly)):
            if not await self._turn(alone=True):
                break
        await self._turn(alone=False)
        if self._closed:
            self._refuse(self._singly)
        elif self._singly or self.failure:
            self.wake()
            if self.failure:
                await asyncio.sleep(0.1)
        elif self._held and not self._waiting:  # the claimer keeps asking for their slots
            await asyncio.sleep(0.05)

    def _is_one_statement(self, calls: deque[Call]) -> bool:
        if not (calls and (test := ONE_STATEMENT.get(operation := calls[0].operation))):
            return False
        # After a crowd, a lone call is most often the first of the next, which a BEGIN lets gather.
        if len(calls) == 1 and self._crowded:
            return False
        # A whole turn claims what it creates. And a start that a broken network holds up must not
        # be stored long after its caller was told of a failure: an open transaction prevents that.
        if operation is self.starting and (
            self.channel.postgres or (self.claimer and self.claimer.free())
        ):
            return False
        items = [call.item for call in calls if call.operation is operation and call.merged]
        return len(items) == len(calls) and test(items)

    def _one_turn_of(self, calls: list[Call]) -> list[Call]:
        """Puts back the rest. Small calls pass large ones, so a heartbeat waits for one turn."""
        if not self.room.trouble and sum([call.size for call in calls]) <= LARGE:
            return calls
        taken, rest, used = [], [], {False: 0, True: 0}
        for call in calls:
            before = used[call.size > LARGE]
            used[call.size > LARGE] += call.size
            if before and before + call.size > TURN_BYTES:
                rest.append(call)
            elif self._admit(call):
                taken.append(call)
                self._bulk += call.size if call.size > heap.BULKY else 0
        self._put_back(rest)
        return taken

    def _admit(self, call: Call) -> bool:
        """If the disk has no room for a call, this refuses it or holds it back."""
        starts, reply = call.operation is self.starting, call.reply
        if call.size <= LARGE and not (starts and self.room.trouble):
            return True
        refusal = self.room.refusal(call.size, starts=starts, owed=not isinstance(reply, Reply))
        if refusal and isinstance(reply, Reply):
            reply.give(refusal)
        elif refusal:
            if not self._held:
                self._thread.loop.call_later(1, self._release_held)
            self._held.append(call)
        return not refusal

    def _release_held(self) -> None:
        held, self._held = self._held, []
        self._put_back(held)

    def _unstored(self) -> int:
        """How many endings, at most, this turn leaves for a later one."""
        left = (call for call in self._waiting.copy() if call.size > LARGE)
        return len(self._held) + sum(not isinstance(call.reply, Reply) for call in left)

    async def _autocommit(self, calls: list[Call]) -> None:
        """One round trip, where a transaction takes three."""
        topics: set[Topic] = set()
        try:
            await self.channel.sync_clock()
            async with self.channel.autocommit(topics):
                turn = Turn(self.channel, self._now())
                turn.topics = topics
                results = await perform(turn, calls)
        except Exception:  # whole turns try them again, and report what is wrong
            await self.channel.rollback()
            self._singly += calls
            self.wake()
            if self._closed:
                self._refuse(self._singly)
        else:
            answer(results)
            if topics and self.claimer:
                self.claimer.wake()
            self.on_commit(topics)

    async def _turn(self, *, alone: bool) -> bool:
        """One transaction, of one retried call or of all that wait. False if it was held up."""
        try:
            await self.channel.sync_clock()
            await self.channel.begin()
        except Exception as error:
            await self.channel.rollback()
            self._singly = self._give_up(self._singly, error)
            self._waiting.extendleft(reversed(self._give_up(self._take(), error)))
            return False
        turn = Turn(self.channel, self._now(), replay=alone)
        calls = [self._singly.pop(0)] if alone else self._one_turn_of(self._take())
        self._turn_wanted &= alone
        claimer = self.claimer
        # Counted as the calls are taken: a slot is free only if its task's ending is among them.
        free = claimer.free() if claimer and not alone else 0
        if free and (self._waiting or self._held):
            free = max(free - self._unstored(), 0)
        try:
            results = await perform(turn, calls)
            await self.after_calls(turn)
            start = await claimer.claim(turn, free) if claimer else None
            await self.channel.commit(turn.topics)
        except Exception as error:
            await self.channel.rollback()
            if claimer:
                claimer.turn_failed()
            if isinstance(error, Full):
                self.room.write_failed()
            if alone and not isinstance(error, Unavailable):
                answer([(calls[0], error)])
                return True
            if alone or not calls:
                self._singly = self._give_up(self._singly + calls, error)
            else:  # bystanders first, so that the heartbeat never queues behind calls that wait
                self._singly[:0] = [c for c in calls if c.operation is not turn.operation]
                self._singly += [c for c in calls if c.operation is turn.operation]
            return False
        if self.failure:
            if not isinstance(self.failure, Full):
                log.warning("The database works again.")
            self.failure = None
        try:
            if start:
                start()
        finally:
            answer(results)
        self.on_commit(turn.topics)
        return True

    def _give_up(self, calls: list[Call], error: Exception) -> list[Call]:
        """Notes a failure, tells the callers who have waited long enough, and returns the rest."""
        if isinstance(error, Full):
            self.room.write_failed()
        elif not self.failure:
            known = isinstance(error, Unavailable)
            log.error("%s %s", error, error.__cause__ or "", exc_info=None if known else error)
        self.failure = error if isinstance(error, Unavailable) else Unavailable(str(error))
        patience = PATIENCE_LOCKED if isinstance(error, Locked) else PATIENCE_DOWN
        if isinstance(error, Silent):  # finding that out must leave time to try a new connection
            patience += error.seconds
        late = time.monotonic() - patience
        kept = []
        for call in calls:
            if isinstance(call.reply, Reply) and call.since < late:
                call.reply.give(self.failure)
                continue
            kept.append(call)
            if call.on_locked and call.since < late and may_be_the_callers(error):
                call.on_locked(self.failure)
        return kept
