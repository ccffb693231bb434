"""Choosing which tasks a worker claims: what `Holds` allows, in the order that `Rota` gives.

Where there is nothing to choose, one statement claims the first in line, and pays for none of this.
"""

import json
import math
from collections import Counter
from collections.abc import Mapping

from ..model import rules
from ..model.records import Candidate, Claim
from ..model.rota import Rota
from ..model.rules import Kind
from ..store import candidates, lines, task_types, transitions
from ..store.candidates import BEFORE_ALL, Front
from ..store.conditions import WantedType
from ..store.engine.turn import Turn
from ..tasks.definition import Definition
from ..tasks.holds import PROCESSES, Holds
from .trials import Trials

_ROUNDS = 4  # of looking and choosing in one turn; the next turn goes on from there
_PARTIES = 16  # the fewest that are compared in one round
_IN_PROCESS, _IN_CHILD = "in process", "in a child"


class Admission:
    def __init__(self, types: Mapping[str, Definition], *, stepped: bool) -> None:
        self._types = types
        self._margin = 0 if stepped else 0.1  # a stepped clock stands still while a task starts
        self._rota, self.trials = Rota(), Trials()
        self.closed: set[str] = set()  # types that were at their limit or rate when last seen
        self.opens_at: dict[str, float] = {}  # when each type's rate next has room
        self.needed: list[str] = []  # tasks of crowded types that waiting attempts need
        self.has_more = False  # the last claim stopped before it had seen all
        self.changes: dict[str, str] = {}  # what admins had changed when a type was last seen
        # The one kind that was ready at the last look. None if there was a choice to make.
        self._expected: str | None = _IN_PROCESS
        self._cursors: dict[int, str] = {}  # by priority, where the last look at parties ended

    def is_limited(self, name: str) -> bool:
        in_force = self._types[name].rules
        if name in self.changes:
            in_force = rules.changed(name, in_force, json.loads(self.changes[name]))
        return any(rule.kind != Kind.RATE for rule in in_force) if in_force else False

    def _kind(self, name: str) -> str | None:
        """Types of one kind need only the same free slots. A type with rules has no kind."""
        definition = self._types[name]
        if definition.rules or name in self.changes:
            return None
        return _IN_CHILD if definition.in_child else _IN_PROCESS

    async def claim(
        self,
        turn: Turn,
        worker: str,
        wanted: list[WantedType],
        crowded: set[str],
        free: int,
        free_processes: int,
    ) -> list[Claim]:
        self.has_more = False
        if self.trials.excludes_all(turn.now):
            return []
        holds = Holds(turn, self._types)
        holds.for_a_claim(free_processes, self._margin)
        claimed = await self._try_a_suspect(turn, worker, wanted, holds) if self.trials.due else []
        if self.trials.excludes_all(turn.now):
            return claimed
        if self.needed and len(claimed) < free:
            claimed += await self._claim_needed(turn, worker, wanted, holds, free - len(claimed))
        wanted = [
            type
            for type in wanted
            if type.name not in crowded
            and (free_processes > 0 or not self._types[type.name].in_child)
        ]
        if self._expected and not claimed:
            room = min(free, free_processes) if self._expected == _IN_CHILD else free
            if claimed := await self._claim_simply(turn, worker, wanted, room):
                return claimed
        for _ in range(_ROUNDS):
            if len(claimed) == free or not (fronts := await self._open_fronts(turn, wanted, holds)):
                return claimed
            chosen, more = await self._round(turn, worker, fronts, holds, free - len(claimed))
            claimed += chosen
            kind, *other_kinds = {self._kind(front.name) for front in fronts}
            contended = len(claimed) == free and any(front.party for front in fronts)
            self._expected = None if other_kinds or contended else kind
            if not more:
                return claimed
        self.has_more = True
        return claimed

    async def _claim_simply(
        self, turn: Turn, worker: str, wanted: list[WantedType], free: int
    ) -> list[Claim]:
        """Nothing, unless all the tasks that are ready are of the expected kind."""
        wanted = self._not_closed(wanted)
        others = [type.name for type in wanted if self._kind(type.name) != self._expected]
        if len(others) == len(wanted):
            return []
        claimed = await transitions.claim(turn, worker, wanted, free, others)
        if len(claimed) == free:
            self._rota.note("", turn.now)
        # A deploy has taken the rule away that these were queued under.
        if moved := {claim.line: free for claim in claimed if claim.line}:
            self.has_more = await lines.move_up(turn, moved)
        return claimed

    def _not_closed(self, wanted: list[WantedType]) -> list[WantedType]:
        return [type for type in wanted if type.name not in self.closed]

    async def _open_fronts(self, turn: Turn, wanted: list[WantedType], holds: Holds) -> list[Front]:
        fronts = await candidates.fronts(turn, self._not_closed(wanted))
        await holds.read_types({front.name: front.changes for front in fronts})
        open_fronts = []
        for front in fronts:
            self.changes.pop(front.name, None)
            if front.changes:
                self.changes[front.name] = front.changes
            if not (hold := holds.of_type(front.name)):
                open_fronts.append(front)
            elif hold.rule.name != PROCESSES:  # the worker knows those without asking
                self.closed.add(front.name)
                self.opens_at[front.name] = hold.until or 0
        return open_fronts

    async def _round(
        self, turn: Turn, worker: str, fronts: list[Front], holds: Holds, free: int
    ) -> tuple[list[Claim], bool]:
        """Claims among the tasks of the highest priority. True if another round may find more."""
        priority = max(front.priority for front in fronts)
        top = [front for front in fronts if front.priority == priority]
        room = min(free, sum(holds.room_of_type(front.name, free) for front in top))
        pairs, more = [(front.name, "") for front in top], False
        if any(front.party for front in top):
            names = [front.name for front in top]
            pairs, more = await self._parties(turn, names, priority, max(room, _PARTIES))
        rounds = math.ceil(room / (len({party for _, party in pairs}) or 1))
        seen = await candidates.oldest(turn, pairs, priority, rounds)
        await holds.read_tasks(seen)
        chosen = self._rota.choose(seen, rounds, free, holds, turn.now)
        claimed, moved = await self._settle(turn, worker, seen, chosen, holds)
        lengths = Counter((task.name, task.party) for task in seen)
        more |= len(chosen) < len(seen) or rounds in lengths.values()
        more |= any(front.lowest_priority < priority for front in fronts)
        # With no progress, the rest are in another worker's hands. Yet lower priorities may wait.
        if not (claimed or moved) and (lower := [f for f in fronts if f not in top]):
            return await self._round(turn, worker, lower, holds, free)
        return claimed, moved or (more and bool(claimed))

    async def _parties(
        self, turn: Turn, names: list[str], priority: int, most: int
    ) -> tuple[list[tuple[str, str]], bool]:
        """The next parties in a circle, so that each is seen however many there are."""
        after = self._cursors.pop(priority, BEFORE_ALL)
        pairs, end = await candidates.parties(turn, names, priority, after, most)
        if not end and after != BEFORE_ALL:
            left = max(most - len({party for _, party in pairs}), 1)
            first, end = await candidates.parties(turn, names, priority, BEFORE_ALL, left)
            pairs = list(dict.fromkeys(pairs + first))
        if end:
            self._cursors = {**self._cursors, priority: end} if len(self._cursors) < 1000 else {}
        return pairs, bool(end)

    async def _settle(
        self, turn: Turn, worker: str, seen: list[Candidate], chosen: list[Candidate], holds: Holds
    ) -> tuple[list[Claim], bool]:
        """Claims the chosen, blocks those under a full key, and brings the next into sight.

        True if that has uncovered tasks that may start now.
        """
        keys = {task.id: task.limit_key for task in chosen}
        ruled = [task for task in seen if task.line or holds.places(task)]
        keys |= {task.id: holds.limit_key(task) for task in ruled if task.id in keys}
        claimed = await transitions.claim_chosen(turn, worker, keys)
        if not ruled:
            return claimed, False
        ids = {claim.id for claim in claimed}
        started = [task for task in ruled if task.id in ids]
        held = {task.id: holds.of_task(task) for task in ruled if task.id not in keys}
        full = {id: hold.key for id, hold in held.items() if hold and hold.key != hold.rule.id}
        await transitions.block(turn, full)
        await holds.charge(started, full.values())
        wanted: Counter[str] = Counter()
        has_room = False
        for task in started:
            if task.line:
                room = min((holds.room(*place) for place in holds.places(task)), default=1)
                wanted[task.line] = max(wanted[task.line], min(room, len(seen) * 8)) + 1
                has_room |= room > 0
        # One that was blocked may have been offered a place for which others are waiting too.
        for task in ruled:
            for rule, key in holds.places(task) if task.blocked_at else ():
                if rule.per and (task.id in ids or task.id in full) and holds.room(rule, key) > 0:
                    wanted[key], has_room = min(holds.room(rule, key), _PARTIES), True
        uncovered = await lines.move_up(turn, wanted)
        return claimed, bool(full) or (uncovered and has_room)

    async def _claim_these(
        self, turn: Turn, worker: str, tasks: list[Candidate], holds: Holds, most: int
    ) -> list[Claim]:
        await holds.read_types(await task_types.changes(turn, {task.name for task in tasks}))
        await holds.read_tasks(tasks)
        chosen: list[Candidate] = []
        for task in tasks:
            if len(chosen) < most and holds.allows(task):
                holds.take(task)
                chosen.append(task)
        return (await self._settle(turn, worker, chosen, chosen, holds))[0]

    async def _try_a_suspect(
        self, turn: Turn, worker: str, wanted: list[WantedType], holds: Holds
    ) -> list[Claim]:
        if not self.trials.may_begin(turn.now):
            return []
        suspects = await candidates.suspects(turn, wanted)
        claimed = await self._claim_these(turn, worker, list(suspects), holds, 1)
        self.trials.due = len(suspects) > len(claimed)
        for task, (strikes, crashes) in suspects.items():
            if claimed and task.id == claimed[0].id:
                self.trials.begin(task.id, strikes, crashes, turn.now)
        return claimed

    async def _claim_needed(
        self, turn: Turn, worker: str, wanted: list[WantedType], holds: Holds, free: int
    ) -> list[Claim]:
        ids, self.needed = self.needed, []
        tasks = await candidates.these(turn, wanted, ids)
        tasks.sort(key=lambda task: ids.index(task.id))
        return await self._claim_these(turn, worker, tasks, holds, free)
