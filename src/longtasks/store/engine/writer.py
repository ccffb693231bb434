"""The one writer of a process, which commits what is waiting at once."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Protocol

from ...errors import Unavailable
from ...plumbing import heap
from ...plumbing.bridge import LoopThread, Reply
from .database import Channel, Full, Locked, Silent, may_be_the_callers
from .queues import Call, CallQueue, answer, perform
from .room import LARGE, Room
from .runner import ONE_STATEMENT, Operation
from .turn import Topic, Turn

log = logging.getLogger("longtasks")

# Seconds that a caller waits. A lock is usually brief; an outage is better reported at once.
PATIENCE_LOCKED, PATIENCE_DOWN = 5.0, 1.5
TURN_BYTES = 2**22  # of small calls, and again of large ones. One that is larger still goes alone
_CROWD = 4  # calls in one commit
_ASIDE = 0.2  # seconds between the tries of a call that the host's lock holds up
_WARY = 5.0  # seconds after such a try in which no turn waits long, since new calls may meet it too
# Every other call waits meanwhile. A call that is tried alone loses least by giving up at once.
_HARDLY_WAIT = {False: "SET LOCAL lock_timeout = 50", True: "SET LOCAL lock_timeout = 5"}  # ms
_TRYING = 0.05  # seconds of such tries, after which the other calls have a turn
_HELD_UP = (
    "A write waits for a row that is locked by another transaction, such as an open session that "
    "was given to enqueue(). Commit those promptly."
)


class Claimer(Protocol):
    """The worker's part in each turn."""

    def wake(self) -> None: ...
    def free(self) -> int: ...
    async def claim(self, turn: Turn, free: int) -> Callable[[], None]:
        """Returns what to do after the commit."""

    def turn_failed(self) -> None:
        """It may have committed all the same."""


def _as_unavailable(error: Exception) -> Unavailable:
    return error if isinstance(error, Unavailable) else Unavailable(str(error))


class Writer(CallQueue):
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
        self._aside: list[Call] = []  # they need a row that the host's transaction has locked
        self._warned_at = self._wary_until = -math.inf
        self._turn_wanted = False
        self._last_taken = 0

    async def run(self) -> None:
        await super().run()
        self._refuse(self._singly + self._aside)

    def wake(self) -> None:
        """Asks for a whole turn, with the claimer's part."""
        self._turn_wanted = True
        self._awake.set()

    def _take(self, count: int | None = None) -> list[Call]:
        calls = super()._take(count)
        self._last_taken = len(calls)
        return calls

    async def _serve(self) -> None:
        # A copy, since other threads add to it meanwhile.
        if not self._turn_wanted and self._is_one_statement(waiting := self._waiting.copy()):
            return await self._autocommit(self._one_turn_of(self._take(len(waiting))))
        if self.room.trouble:
            self._singly = list(filter(self._admit, self._singly))
        # What a failed turn held is tried one call at a time, so that a bad one fails alone.
        until = time.monotonic() + _TRYING
        while self._singly:
            if not await self._turn(alone=True) and (self.failure or time.monotonic() > until):
                break
        await self._turn(alone=False)
        if self._closed:
            return
        if self._singly or self.failure:
            self.wake()
            if self.failure:
                await asyncio.sleep(0.1)
        elif self._held and not self._waiting:  # the claimer keeps asking for their slots
            await asyncio.sleep(0.05)

    def _is_one_statement(self, calls: deque[Call]) -> bool:
        if not (calls and (test := ONE_STATEMENT.get(operation := calls[0].operation))):
            return False
        # After a crowd, fewer calls are most often the first of the next. The rest can join them
        # while a BEGIN is under way; without one, the two groups would commit apart from then on.
        # On PostgreSQL the two further round trips cost more than that saves.
        if self._last_taken > max(len(calls), _CROWD) and not self.channel.postgres:
            return False
        # A whole turn claims what it creates. And a start that a broken network holds up must not
        # be stored long after its caller was told of a failure: an open transaction prevents that.
        if operation is self.starting and (
            self.channel.postgres or (self.claimer and self.claimer.free())
        ):
            return False
        items = [call.item for call in calls if call.operation is operation and call.merged]
        return len(items) == len(calls) and test(items) and time.monotonic() > self._wary_until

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
        except Exception as error:  # whole turns try them again, and report what is wrong
            await self.channel.rollback()
            self._note_the_hosts_lock(calls, error)
            self._singly += calls
            self.wake()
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
            self._note_failure(error)
            self._singly = self._give_up(self._singly, error)
            self._waiting.extendleft(reversed(self._give_up(self._take(), error)))
            return False
        turn = Turn(self.channel, self._now(), replay=alone)
        turn.clock = self._now
        calls = [self._singly.pop(0)] if alone else self._one_turn_of(self._take())
        self._turn_wanted &= alone
        claimer = self.claimer
        # Counted as the calls are taken: a slot is free only if its task's ending is among them.
        free = claimer.free() if claimer and not alone else 0
        if free and (self._waiting or self._held):
            free = max(free - self._unstored(), 0)
        wary = calls[0].blocked if alone else time.monotonic() < self._wary_until
        try:
            if wary:
                await turn.rows(_HARDLY_WAIT[alone])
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
            self._note_the_hosts_lock(calls, error)
            if alone and calls[0].blocked:
                self._set_aside(calls, error)
            elif wary and not calls and isinstance(error, Locked):  # so brief a wait is no outage
                self.wake()
            elif alone or not calls:
                self._note_failure(error)
                self._singly = self._give_up(self._singly + calls, error)
            else:  # bystanders first, so that the heartbeat never queues behind calls that wait
                self._singly[:0] = sorted(calls, key=lambda c: c.operation is turn.operation)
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

    def _note_the_hosts_lock(self, calls: list[Call], error: Exception) -> None:
        """On PostgreSQL it holds up only the calls that need its rows."""
        for call in calls:
            call.blocked = self.channel.postgres and may_be_the_callers(error)

    def _set_aside(self, calls: list[Call], error: Exception) -> None:
        if not self._aside:
            self._thread.loop.call_later(_ASIDE, self._release_aside)
        self._wary_until = time.monotonic() + _WARY
        if calls[0].since > self._warned_at:  # not again for each try
            self._warned_at = time.monotonic()
            log.warning(_HELD_UP)
        self._singly = self._give_up(self._singly, error)
        self._aside += self._give_up(calls, error)

    def _release_aside(self) -> None:
        self._singly, self._aside = self._singly + self._aside, []
        self.wake()

    def _note_failure(self, error: Exception) -> None:
        if isinstance(error, Full):
            self.room.write_failed()
        elif not self.failure:
            known = isinstance(error, Unavailable)
            log.error("%s %s", error, error.__cause__ or "", exc_info=None if known else error)
        self.failure = _as_unavailable(error)

    def _give_up(self, calls: list[Call], error: Exception) -> list[Call]:
        """Tells the callers who have waited long enough, and returns the rest."""
        patience = PATIENCE_LOCKED if isinstance(error, Locked) else PATIENCE_DOWN
        if isinstance(error, Silent):  # finding that out must leave time to try a new connection
            patience += error.seconds
        late = time.monotonic() - patience
        kept = []
        for call in calls:
            if isinstance(call.reply, Reply) and call.since < late:
                call.reply.give(_as_unavailable(error))
                continue
            kept.append(call)
            if call.on_locked and call.since < late and may_be_the_callers(error):
                call.on_locked(error)
        return kept
