"""The worker: in each turn of the writer, it claims as many tasks as it has free slots.

Everything here runs on the store's loop.
"""

import asyncio
import contextlib
import contextvars
import logging
import time
from collections.abc import Callable, Mapping

from ..model.endings import Ending
from ..model.names import WEBHOOK
from ..model.records import Claim, TaskRow
from ..model.states import Outcome, Stop
from ..model.views import error_text
from ..plumbing import gil
from ..plumbing.variables import copyable
from ..store import attempts, claims, control, reads, workers
from ..store.claims import Workload
from ..store.conditions import WantedType
from ..store.engine.turn import Topic, Turn
from ..tasks import tracing
from ..tasks.service import Service
from .admission import Admission
from .attempt import Attempt
from .executors.interface import Executor
from .executors.loop import LoopExecutor
from .executors.process import ProcessExecutor
from .executors.thread import ThreadExecutor
from .host import Host
from .lease import Keeper
from .nesting import Nesting
from .sharing import Sharing
from .slots import Slots

log = logging.getLogger("longtasks.worker")
_MANY = 20  # claims, from which it pays to make their attempts while the commit is under way


class Worker:
    def __init__(self, service: Service, host: Host) -> None:
        self.service, self.host = service, host
        self.settings, self.store = service.settings, service.store
        self.id = ""
        self.variables = contextvars.copy_context()
        self.copyable = copyable(self.variables)
        self.tracer = tracing.tracer()
        self.slots = Slots(self.settings.concurrency, self.settings.processes, self._waits_changed)
        self.executors: Mapping[str, Executor] = {
            "async": LoopExecutor(host),
            "thread": ThreadExecutor(host),
            "process": ProcessExecutor(self.settings, self.store, host),
        }
        self.keeper = Keeper(self.store.database.url, self.settings.lease)
        self.attempts: set[Attempt] = set()  # until their endings are stored
        self.ended = 0
        self.claiming = False
        self.workload = Workload()
        self.poller = self.store.poller(Topic.WORK, self.poll, rest=0.001)
        self._sharing = Sharing(self.store, host, self._running_here)
        self._admission = Admission(service.types, stepped=self.store.stepped)
        self.nesting = Nesting(self)
        self._wanted: tuple[int, list[WantedType]] = 0, []
        self._may_be_ready = False
        self._may_have_lost_claims = False
        self._leaving_limits: set[Attempt] = set()  # their code has ended, but is not yet stored
        self._timer: asyncio.TimerHandle | None = None

    def wanted(self) -> list[WantedType]:
        """The types that this worker runs. Every worker that can sign webhooks delivers them."""
        if len(self.service.types) != self._wanted[0]:  # a type can be declared at any time
            self._wanted = len(self.service.types), self._find_wanted()
        return self._wanted[1]

    def _find_wanted(self) -> list[WantedType]:
        settings = self.settings
        return [
            WantedType(name, type.options.queue)
            for name, type in list(self.service.types.items())
            if settings.run_tasks
            and (
                settings.webhook_secret
                if name == WEBHOOK
                else not settings.queues or type.options.queue in settings.queues
            )
        ]

    # Finding out that there is work

    async def poll(self) -> None:
        """Reads whether there is anything to stop or to claim. An idle worker never writes."""
        if running := {(a.claim.id, a.claim.number): a for a in self.attempts if a.stoppable}:
            for claim, reason in (await self.store.read(claims.to_stop, list(running))).items():
                running[claim].stop(reason)
        self.workload = await self.store.read(claims.workload, self.wanted())
        if self._has_come(self.workload.next_stale):  # the commit asks for another poll
            await self.store.write(control.cancel_stale)
        self._admission.trials.due = self.workload.crashed
        self._admission.closed.clear()
        self._admission.needed = await self.nesting.needed()
        if self.workload.ready or self.workload.crashed or self._admission.needed:
            self.wake()
        self._set_timer()

    def _has_come(self, time: float | None) -> bool:
        return time is not None and time <= self.store.now()

    def _waits_changed(self) -> None:
        self.wake()
        if len(self.slots.waiting) >= 4 * min(map(self.slots.size, (True, False))):
            self.poller.nudge()  # a type may be crowded, and then only a poll finds what it needs

    def wake(self) -> None:
        self._may_be_ready = True
        if self.claiming and self.slots.free > 0:
            self.store.writer.wake()

    @property
    def may_claim(self) -> bool:
        return bool(self.slots.reserved or (self._may_be_ready and self.free()))

    def wake_times(self) -> list[float]:
        """When a task comes due or goes stale, a rate allows another start, and a trial ends."""
        now, admission = self.store.now(), self._admission
        times = [*admission.opens_at.values(), *admission.trials.times(), self.workload.next_stale]
        ahead = [at for at in times if at and at > now]
        return [*ahead, self.workload.next_due] if self.workload.next_due else ahead

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        if times := self.wake_times():
            delay = max(min(times) - self.store.now(), 0) + 0.001  # timers round to the millisecond
            self._timer = self.store.thread.loop.call_later(min(delay, 60), self._on_time)

    def _on_time(self) -> None:
        self._may_be_ready = True
        self._admission.closed.clear()
        if self._has_come(self.workload.next_stale):
            self.poller.nudge()
        if self.claiming:  # even with no slot free, a due task should show as queued
            self.store.writer.wake()

    # Claiming it, as the writer's `Claimer`

    def free(self) -> int:
        return max(self.slots.free, 0) if self.claiming else 0

    async def claim(self, turn: Turn, free: int) -> Callable[[], None]:
        claimed: list[Claim] = []
        if self._may_have_lost_claims:
            self._may_have_lost_claims = False
            known = [attempt.claim.id for attempt in self.attempts if attempt.reason != Stop.LOST]
            # One that was stopped as lost may have been claimed again since, or may still be ours.
            ours = {(attempt.claim.id, attempt.claim.number) for attempt in self.attempts}
            found = await claims.unknown_to(turn, self.id, known)
            claimed = [claim for claim in found if (claim.id, claim.number) not in ours]
        if self.claiming and self.workload.next_due and self.workload.next_due <= turn.now:
            self.workload = self.workload._replace(next_due=await claims.queue_due(turn))
        if self._leaving_limits:
            self._admission.closed.clear()
            turn.topics.add(Topic.WORK)
        self._may_be_ready |= Topic.READY in turn.topics or Topic.WORK in turn.topics
        free = min(free, self.free()) - len(claimed)
        if free > 0 and self._may_be_ready:
            claimed += await self._take(turn, free)
        if claimed and not self.store.stepped and (extra := self.keeper.extra_time):
            await workers.renew(turn, self.id, self.settings.lease + extra)
        hooked = self.service.hooks["finished"] and turn.finished
        finished = await reads.just_written(turn, turn.finished) if hooked else []
        interrupted = await reads.just_written(turn, turn.interrupted) if turn.interrupted else []
        made: dict[str, Attempt] = {}
        if len(claimed) >= _MANY:
            self.store.thread.loop.call_soon(self._make_during_commit, claimed, made)
        return lambda: self._committed(claimed, made, finished, interrupted, turn.canceled)

    def _make_during_commit(self, claimed: list[Claim], made: dict[str, Attempt]) -> None:
        time.sleep(0)  # so that SQLite's thread gets the GIL, and begins the commit
        with contextlib.suppress(Exception):  # `_start` meets it again
            for claim in claimed:
                made[claim.id] = Attempt(self, claim)

    async def _take(self, turn: Turn, free: int) -> list[Claim]:
        self._may_be_ready = False
        self.slots.reserve(free)
        admission, slots = self._admission, self.slots
        claimed = await admission.claim(
            turn, self.id, self.wanted(), slots.crowded(), free, slots.free_processes
        )
        if admission.closed or admission.trials.due or not admission.trials.may_begin(turn.now):
            self._set_timer()
        self._may_be_ready |= len(claimed) == free or admission.has_more
        return await claims.completed(turn, claimed)

    def _committed(
        self,
        claimed: list[Claim],
        made: dict[str, Attempt],
        finished: list[TaskRow],
        interrupted: list[TaskRow],
        canceled: set[tuple[str, int]],
    ) -> None:
        for attempt in self.attempts if canceled else ():
            if (attempt.claim.id, attempt.claim.number) in canceled:
                attempt.stop(Stop.CANCELED)
        for row in interrupted:
            self.host.task_interrupted(row, self.variables.copy())
        for row in finished:
            self.host.task_finished(row, self.variables.copy())
        if claimed:
            self._start(claimed, made)
        self.slots.unreserve()
        if self._may_be_ready:
            self.wake()

    def _start(self, claimed: list[Claim], made: dict[str, Attempt]) -> None:
        now, depths, types = self.store.now(), self.nesting.depths, self.service.types
        if not self.store.stepped:
            self.keeper.start(self.id)
            if not all(types[claim.name].in_child for claim in claimed):
                self._sharing.begin()
        for claim in claimed:
            try:
                attempt = made.get(claim.id) or Attempt(self, claim)
            except Exception as error:
                self._fail_unreadable(claim, error)
                continue
            if depths:
                attempt.slot.depth = depths.get(claim.id, 0)
            self.attempts.add(attempt)
            attempt.start(now)

    def _fail_unreadable(self, claim: Claim, error: Exception) -> None:
        """It fails alone, and leaves the others of its turn to start."""
        log.error("Task %s %s cannot be read.", claim.name, claim.id, exc_info=error)
        text = error_text("invalid_args", "The stored task cannot be read.", repr(error))
        end = attempts.End(claim.id, claim.number, Ending(Outcome.FAILED, None, text))
        self.store.write_surely(attempts.end, end, lambda _: self.wake())

    def turn_failed(self) -> None:
        self._may_have_lost_claims = self._may_be_ready = True
        self.slots.unreserve()

    def recheck_claims(self) -> None:
        """A commit whose reply was lost can land late, so each heartbeat looks for its tasks."""
        self._may_have_lost_claims = True

    def _running_here(self) -> dict[object, bool]:
        here = (attempt for attempt in self.attempts if not attempt.slot.in_child)
        return {attempt: attempt.definition.options.executor == "thread" for attempt in here}

    # Letting go of it

    def code_ended(self, attempt: Attempt) -> None:
        slot, admission = attempt.slot, self._admission
        self.slots.end(slot)
        unstored = attempt in self.attempts
        ruled = attempt.definition.rules or admission.changes
        if ruled and unstored and admission.is_limited(slot.name):
            self._leaving_limits.add(attempt)
        if slot.depth:
            self.poller.nudge()
        if attempt.claim.id == admission.trials.task_id:
            admission.trials.end()
            self._may_be_ready = True
        # The turn that stores its ending claims for its slot, unless that was stored long ago.
        self._may_be_ready |= slot.in_child
        if self._may_be_ready and not unstored:
            self.wake()

    def ending_stored(self, attempt: Attempt) -> None:
        self.attempts.discard(attempt)
        self._leaving_limits.discard(attempt)
        self.ended += 1

    def must_run_alone(self, claim: Claim) -> bool:
        return claim.alone or self._admission.is_limited(claim.name)

    def stop_all(self, reason: Stop) -> None:
        for attempt in list(self.attempts):
            attempt.stop(reason)

    async def wind_down(self, deadline: float) -> None:
        """Lets attempts finish until a monotonic deadline, then gives them a moment to stop."""
        await self._until_done(deadline)
        self.stop_all(Stop.SHUTDOWN)
        await self._until_done(max(deadline, time.monotonic()) + 0.7)

    async def _until_done(self, deadline: float) -> None:
        while (self.attempts or self.slots.reserved or self.host.hooks_pending) and (
            time.monotonic() < deadline
        ):
            await asyncio.sleep(0.005)

    def close(self) -> None:
        for executor in self.executors.values():
            executor.close()
        self.keeper.close()
        gil.wish(self._sharing, gil.DEFAULT)  # the host may have put one of our intervals back
