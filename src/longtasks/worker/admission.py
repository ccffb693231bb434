"""Choosing among tasks that may not simply be claimed.

Those are the ones under a limit or a rate, those that need a child process, and those that have
crashed. All others go straight to the claim, and pay nothing for this.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from ..model.records import Claim
from ..model.states import Blocked
from ..store import limits, transitions
from ..store.conditions import WantedType
from ..store.engine.turn import Lock, Turn
from ..tasks.definition import Definition


def needs_admission(definition: Definition) -> bool:
    return bool(definition.limit or definition.rate or definition.in_child)


class Admission:
    def __init__(self, types: Mapping[str, Definition], *, stepped: bool) -> None:
        self._types = types
        self._margin = 0 if stepped else 0.1  # a stepped clock stands still while a task starts
        self.any_crashed = False  # whether any crashed task is queued
        self.full: set[str] = set()  # types known to be at their limit, until something ends
        self.closed_until: dict[str, float] = {}  # types that have used up their rate
        self.has_blocked = False  # so other tasks may have come to the front of a line
        self._rates: dict[str, limits.RateLog] = {}

    async def admit(
        self,
        turn: Turn,
        wanted: list[WantedType],
        free: int,
        free_processes: int,
        crashes: Iterable[int],
    ) -> list[str]:
        """`crashes` has the crash count of each task that the worker is running."""
        any_crashed, self._rates = self.any_crashed, {}  # read once: a poll may change it meanwhile
        self.closed_until = {n: at for n, at in self.closed_until.items() if at > turn.now}
        wanted = [
            type
            for type in wanted
            if type.name not in self.full
            and type.name not in self.closed_until
            and (free_processes > 0 or not self._types[type.name].in_child)
        ]
        shared = [w for w in wanted if self._types[w.name].limit or self._types[w.name].rate]
        local = [w for w in wanted if self._types[w.name].in_child and w not in shared]
        if shared and not any_crashed:  # most turns end here, without the lock
            waiting = await limits.ready_types(turn, shared)
            shared = [w for w in shared if w.name in waiting]
        running: Counter[tuple[str | None, str]] = Counter()
        if shared:
            await turn.lock(Lock.LIMITS)
            running = await self._running(turn)
        candidates = await limits.candidates(turn, shared + local, Blocked.NO, free)
        worst = 0
        if any_crashed:
            candidates += await limits.candidates(turn, wanted, Blocked.CRASHED, free)
            worst = max(crashes, default=0)

        admitted: list[str] = []
        starts: Counter[str | None] = Counter()
        full_keys: defaultdict[str, set[str]] = defaultdict(set)
        for task in sorted(candidates, key=lambda task: (-task.priority, task.id)):
            definition = self._types[task.name]
            limit, rate = definition.limit, definition.rate
            place = (limit.name, task.limit_key or "" if limit.per else "") if limit else (None, "")
            if len(admitted) == free:
                break
            # One that has crashed twice shares a worker with no other that has crashed.
            if task.crashes and worst and max(task.crashes, worst) >= 2:
                continue
            if definition.in_child and free_processes <= 0:
                continue
            if limit and running[place] >= limit.count:
                if limit.per:
                    full_keys[task.name].add(place[1])
                else:
                    self.full.add(task.name)
                continue
            if rate and rate.name:
                if rate.name not in self._rates:
                    self._rates[rate.name] = await limits.RateLog.read(
                        turn, rate.name, rate, self._margin
                    )
                if starts[rate.name] >= self._rates[rate.name].left:
                    self.closed_until[task.name] = self._rates[rate.name].opens_at
                    continue
                starts[rate.name] += 1
            admitted.append(task.id)
            running[place] += 1
            free_processes -= definition.in_child
            worst = max(worst, task.crashes)
        for name, keys in full_keys.items():
            self.has_blocked |= await transitions.block_by_limit(turn, name, list(keys), admitted)
        return admitted

    async def _running(self, turn: Turn) -> Counter[tuple[str | None, str]]:
        limit_of = {name: type.limit for name, type in self._types.items() if type.limit}
        counts: Counter[tuple[str | None, str]] = Counter()
        for name, limit_key, count in await limits.taken(turn, list(limit_of)):
            counts[limit_of[name].name, limit_key or "" if limit_of[name].per else ""] += count
        return counts

    async def charge(self, turn: Turn, claims: list[Claim]) -> None:
        """Counts against their rates the admitted tasks that the claim really took."""
        if self._rates:
            rates = (self._types[claim.name].rate for claim in claims)
            for name, count in Counter(rate.name for rate in rates if rate).items():
                await self._rates[name or ""].add(turn, count)
