"""The worker: it claims as many tasks as it has free slots, in each turn of the writer.

Everything here runs on the store's loop.
"""

import asyncio
import contextvars
import time
from collections.abc import Callable

from .. import telemetry
from ..service import Service
from ..store import claim, gates, reads
from ..store.sql import Turn
from ..values import WEBHOOK, Claim
from .admission import Admission, is_gated
from .attempt import Attempt
from .host import Host
from .lease import Keeper
from .processes import Processes
from .sharing import Sharing
from .slots import Slots
from .threads import Threads


class Worker:
    def __init__(self, service: Service, host: Host) -> None:
        self.service, self.host = service, host
        self.settings, self.store = service.settings, service.store
        self.id = ""
        self.variables = contextvars.copy_context()
        self.tracer = telemetry.tracer()
        self.slots = Slots(self.settings.concurrency, self.settings.processes, self.wake)
        self.threads = Threads()
        self.processes = Processes(self.settings, self.store)
        self.attempts: set[Attempt] = set()  # until their endings are stored
        self.sharing = Sharing(self.store, host, self._running_here)
        self.keeper = Keeper(self.store.database.url, self.settings.lease)
        self.ended = 0
        self.claiming = False
        self.outlook = claim.Outlook(False, False, False, None)
        self.pump = self.store.pump("work", self.look, rest=0.001)
        self._admission = Admission(service.types, stepped=self.store.stepped)
        self._may_be_ready = False
        self._unsure = False  # whether tasks may run under our id that we do not hold
        self._opening: set[Attempt] = set()  # under a limit, ended, and not yet stored
        self._reserved = 0
        self._timer: asyncio.TimerHandle | None = None

    def wanted(self) -> claim.Wanted:
        """The types that this worker runs. Every worker that can sign webhooks delivers them."""
        settings = self.settings
        return [
            (name, gates.pause_gate(type.options.queue))
            for name, type in list(self.service.types.items())
            if settings.run_tasks
            and (
                settings.webhook_secret
                if name == WEBHOOK
                else not settings.queues or type.options.queue in settings.queues
            )
        ]

    def _running_here(self) -> dict[object, bool]:
        here = (attempt for attempt in self.attempts if not attempt.definition.in_process)
        return {attempt: attempt.definition.options.executor == "thread" for attempt in here}

    @property
    def may_claim(self) -> bool:
        return bool(self._reserved or (self._may_be_ready and self.free()))

    def wake(self) -> None:
        self._may_be_ready = True
        if self.free():
            self.store.writer.wake()

    async def look(self) -> None:
        """Reads whether there is anything to claim or to stop. An idle worker never writes."""
        if held := {(a.claim.id, a.claim.attempt): a for a in self.attempts if a.stoppable}:
            for key, reason in await self.store.read(claim.unwanted, list(held)):
                held[key].stop(reason)
        if wanted := self.wanted():
            self.outlook = await self.store.read(claim.look, wanted)
            self._admission.suspects = self.outlook.suspects
            self._admission.full.clear()
            if self.outlook.ready or self.outlook.suspects:
                self.wake()
            self._set_timer()

    def wake_times(self) -> list[float]:
        """When a scheduled task comes due, and when each rate allows another start."""
        now = self.store.now()
        times = [at for at in self._admission.closed_until.values() if at > now]
        return [*times, self.outlook.next_due] if self.outlook.next_due else times

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        if times := self.wake_times():
            delay = max(min(times) - self.store.now(), 0) + 0.001  # timers round to the millisecond
            self._timer = self.store.thread.loop.call_later(min(delay, 60), self._on_time)

    def _on_time(self) -> None:
        self._may_be_ready = True
        if self.claiming:  # even with no slot free, a due task should show as queued
            self.store.writer.wake()

    # The writer's `Claimer`

    def free(self) -> int:
        return max(self.slots.free, 0) if self.claiming else 0

    async def claim(self, turn: Turn, free: int) -> Callable[[], None]:
        claims: list[Claim] = []
        if self._unsure:
            self._unsure = False
            known = [attempt.claim.id for attempt in self.attempts if attempt.reason != "lost"]
            claims = await claim.held_by(turn, self.id, known)
        if self.claiming and self.outlook.next_due and self.outlook.next_due <= turn.now:
            self.outlook = self.outlook._replace(next_due=await claim.queue_due(turn))
        if self._opening:
            self._admission.full.clear()
            turn.news.add("work")
        self._may_be_ready |= "ready" in turn.news or "work" in turn.news
        free = min(free, self.free()) - len(claims)
        if free > 0 and self._may_be_ready:
            claims += await self._take(turn, free)
        hooked = self.service.hooks["finished"] and turn.finished
        finished = await reads.just_written(turn, turn.finished) if hooked else []

        def start() -> None:
            for attempt in self.attempts if turn.canceled else ():
                if (attempt.claim.id, attempt.claim.attempt) in turn.canceled:
                    attempt.stop("canceled")
            for row in finished:
                self.host.task_finished(row, self.variables.copy())
            if claims and not self.store.stepped:
                self.keeper.start(self.id)
                if not all(self.service.types[claimed.name].in_process for claimed in claims):
                    self.sharing.begin()
            for attempt in [Attempt(self, claimed) for claimed in claims]:
                self.attempts.add(attempt)
                attempt.start()
            self._unreserve()
            if self._may_be_ready:
                self.wake()

        return start

    async def _take(self, turn: Turn, free: int) -> list[Claim]:
        self._may_be_ready = False
        # Reserved, or a parent that resumes meanwhile would take one of them as well.
        free_processes, self._reserved = self.slots.free_processes, free
        self.slots.free -= free
        crowded, admission = self.slots.crowded(), self._admission
        wanted = [type for type in self.wanted() if type[0] not in crowded]
        plain = [type for type in wanted if not is_gated(self.service.types[type[0]])]
        admitted = []
        if len(plain) < len(wanted) or admission.suspects:
            # Not one that only waits, perhaps for the very child that it would keep out.
            crashes = (a.claim.crashes for a in self.attempts if a.stoppable and a.slot.held)
            admitted = await admission.admit(turn, wanted, free, free_processes, crashes)
            self._set_timer()
        if not plain and not admitted:
            claims = []
        else:
            claims = await claim.claim(turn, self.id, plain, admitted, free)
        if admitted:
            await admission.charge(turn, claims)
        self._may_be_ready |= len(claims) == free or admission.parked
        admission.parked = False
        return claims

    def _unreserve(self) -> None:
        self.slots.free += self._reserved
        self._reserved = 0
        self.slots.serve()

    def doubt(self) -> None:
        self._unsure = self._may_be_ready = True
        self._unreserve()

    def recheck(self) -> None:
        """A lost commit can land late, so each heartbeat looks for its tasks again."""
        self._unsure = True

    # The attempts' side

    def release(self, attempt: Attempt) -> None:
        """The attempt's code has returned."""
        self.slots.end(attempt.slot)
        if attempt.definition.limit and attempt in self.attempts:
            self._opening.add(attempt)
        if self._may_be_ready or attempt.slot.in_process or attempt.claim.crashes:
            self.wake()

    def forget(self, attempt: Attempt) -> None:
        """The attempt's ending is stored."""
        self.attempts.discard(attempt)
        self._opening.discard(attempt)
        self.ended += 1

    def stop_all(self, reason: str) -> None:
        for attempt in list(self.attempts):
            attempt.stop(reason)

    async def wind_down(self, deadline: float) -> None:
        """Lets attempts finish until a monotonic deadline, then gives them a moment to stop."""
        await self.until_done(deadline)
        self.stop_all("shutdown")
        await self.until_done(max(deadline, time.monotonic()) + 0.7)

    async def until_done(self, deadline: float) -> None:
        while (self.attempts or self._reserved or self.host.hooks_pending) and (
            time.monotonic() < deadline
        ):
            await asyncio.sleep(0.005)
