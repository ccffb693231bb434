"""A state machine drives the real store, and a plain model says what it must then hold."""

import dataclasses
import itertools
import math
from collections import Counter, defaultdict

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
)

from longtasks.errors import Conflict
from longtasks.model import blame
from longtasks.model.endings import Ending
from longtasks.model.names import new_id
from longtasks.model.records import NewTask
from longtasks.model.states import FINISHED, Outcome
from longtasks.model.steps import StepRow
from longtasks.model.views import error_text
from longtasks.plumbing.bridge import run_blocking
from longtasks.store import (
    attempts,
    claims,
    control,
    enqueue,
    prune,
    signals,
    stats,
    steps,
    transitions,
    workers,
)
from longtasks.store.conditions import WantedType
from longtasks.store.tables import Base

RETENTION, DELAY, STEP = 250, 150, 100  # far apart, so real time never decides anything
WORKERS = st.sampled_from(["w1", "w2"])


@dataclasses.dataclass(eq=False)
class Model:
    id: str
    priority: int
    resumes: bool
    key: str | None
    status: str = "queued"
    due: float = 0
    since: float = 0  # when it came due
    attempts: int = 0
    interruptions: int = 0
    crashes: int = 0
    strikes: int = 0
    started_at: float = 0
    canceling: bool = False
    worker: str | None = None
    pending: str | None = None
    finished: float | None = None
    children: list["Model"] = dataclasses.field(default_factory=list, repr=False)
    let_go: list["Model"] = dataclasses.field(default_factory=list, repr=False)
    shared: bool = False  # a start with no parent has asked for it
    claims: int = 0
    replays: bool = False  # its next claim goes on with the same attempt
    woken: bool = False
    needs: list["Model"] = dataclasses.field(default_factory=list, repr=False)


class Machine(RuleBasedStateMachine):
    def __init__(self, tasks):
        super().__init__()
        self.service, self.store = tasks._service, run_blocking(tasks._service.open())
        self.tasks, self.claims, self.clock = {}, [], 0
        self.store.skew = 0

        async def empty(turn):
            for table in Base.metadata.tables.keys() - {
                "longtasks_signing_keys",
                "longtasks_counts",
            }:
                await turn.rows(f"DELETE FROM {table}")

        self.write(empty)
        self.join("w1"), self.join("w2")

    def write(self, operation, *args):
        self.now = self.store.now()
        return run_blocking(self.service.write(operation, *args))

    def join(self, worker):
        self.write(workers.join, workers.WorkerRow(worker, "h", 1, 1, "[]", 0, 0, 9e9, False))

    def pick(self, data, tasks):
        return tasks[data.draw(st.integers(0, len(tasks) - 1))]

    def claimed(self):
        return [t for t in self.tasks.values() if t.status == "running" and not t.pending]

    def parents(self, task):
        return [parent for parent in self.tasks.values() if task in parent.children]

    def is_above(self, upper, task):
        return upper is task or any(self.is_above(upper, other) for other in self.needing(task))

    def needing(self, task):
        return [other for other in self.tasks.values() if task in other.children + other.needs]

    def ended(self, task):
        pass

    def finish(self, task, status):
        task.pending = "canceled" if task.canceling and status == "failed" else status
        task.status, task.replays = "running", False
        self.close(task)

    def close(self, task):
        states = [
            "canceled" if child in task.let_go and child.finished is None else child.status
            for child in task.children
        ]
        if not task.pending or not set(states) <= set(FINISHED):
            return
        task.status, task.pending, task.finished = task.pending, None, self.clock
        if task.canceling and "canceled" in states:
            task.status = "canceled"
        elif task.status == "succeeded" and "failed" in states:
            task.status = "failed"
        self.ended(task)
        for parent in self.parents(task):
            self.close(parent)

    def expired(self, task):
        needed = any(p.status != "succeeded" and not self.expired(p) for p in self.needing(task))
        return task.finished is not None and task.finished + RETENTION < self.clock and not needed

    def again(self, task, due):
        """With no `due`, it keeps its place in line."""
        if task.canceling:
            return self.finish(task, "canceled")
        if due is not None:
            task.since, task.crashes = self.now + due - self.clock, 0
        due = due or 0
        task.status, task.due = "scheduled" if due > self.clock else "queued", due
        task.replays = False

    @rule(
        data=st.data(),
        priority=st.integers(0, 1),
        resumes=st.sampled_from([True, True, False]),
        key=st.sampled_from([None, None, "a", "b"]),
        delayed=st.sampled_from([False, False, True]),
        as_child=st.booleans(),
    )
    def start(self, data, priority, resumes, key, delayed, as_child):
        parents = [task for task in self.claimed() if not task.canceling]
        parent = self.pick(data, parents) if as_child and parents else None
        now = self.store.now()
        task = NewTask(
            new_id(now), "t", "{}", "q", RETENTION, now + DELAY * delayed, priority, resumes
        )
        task.key, task.fingerprint = key, "same"
        if parent:
            task.parent, task.parent_claim = parent.id, parent.claims
        ((_, (answer,)),) = self.write(enqueue.enqueue, [[task]])
        holder = next((t for t in self.tasks.values() if key and t.key == key), None)
        assert answer == (holder or task).id
        if not holder:
            holder = self.tasks[task.id] = Model(task.id, priority, resumes, key)
            self.again(holder, self.clock + DELAY * delayed)
        if not parent:
            holder.shared = True
        elif holder not in parent.children and not self.is_above(holder, parent):
            parent.children.append(holder)

    @rule(data=st.data(), key=st.sampled_from([None, "a"]), worker=WORKERS)
    def grow_a_family(self, data, key, worker):
        """Left to chance alone, few runs would get as far as a parent that ends."""
        self.start(data, 1, True, None, False, False)
        self.claim(worker, 1)
        self.start(data, 1, True, key, False, True)
        self.claim(worker, 1)

    @rule(worker=WORKERS, free=st.integers(1, 3))
    def claim(self, worker, free):
        queued = [task for task in self.tasks.values() if task.status == "queued"]
        expected = sorted(queued, key=lambda task: (-task.priority, task.since, task.id))[:free]
        if any(task.crashes >= 3 for task in expected):  # only admission hands out a suspect
            chosen = dict.fromkeys(task.id for task in expected)
            taken = self.write(transitions.claim_chosen, worker, chosen)
        else:
            taken = self.write(transitions.claim, worker, [WantedType("t", "q")], free)
        for task in expected:
            task.status, task.worker, task.woken = "running", worker, False
            task.started_at = task.started_at if task.replays else self.now
            task.claims, task.attempts = task.claims + 1, task.attempts + (not task.replays)
        assert [(c.id, c.attempt) for c in taken] == [(t.id, t.attempts) for t in expected]
        self.claims += taken

    @precondition(lambda self: self.claims)
    @rule(data=st.data(), outcome=st.sampled_from(["succeeded", "failed", "retry"]))
    def end_an_attempt_that_may_be_stale(self, data, outcome):
        claimed = self.pick(data, self.claims[::-1])
        error = None if outcome == "succeeded" else error_text("x", "x")
        again_at = self.store.now() + DELAY if outcome == "retry" else None
        ending = attempts.End(
            claimed.id, claimed.number, Ending(Outcome(outcome), "1", error, again_at)
        )
        task = self.tasks.get(claimed.id)
        current = task in self.claimed() and task.claims == claimed.number
        assert self.write(attempts.end, [ending]) == [current]
        if current:
            self.again(task, self.clock + DELAY) if again_at else self.finish(task, outcome)

    @rule(worker=WORKERS, orderly=st.sampled_from([False, False, True]))
    def lose_a_worker(self, worker, orderly):
        if orderly:
            self.write(workers.beat, worker, 9e8, True)
        self.write(workers.remove, [worker], [])
        self.join(worker)
        lost = [task for task in self.claimed() if task.worker == worker]
        present = [
            blame.Present(t.id, t.crashes, t.crashes and t.strikes, t.started_at, t.replays)
            for t in lost
        ]
        for task, verdict in zip(lost, blame.verdicts(present, 0), strict=True):
            task.interruptions += 1
            if not orderly:
                task.crashes = verdict.crashes
            task.strikes = 0 if orderly else verdict.strikes
            goes_on = task.resumes and (orderly or not verdict.fails)
            self.again(task, None) if goes_on else self.finish(task, "failed")

    @precondition(lambda self: self.tasks)
    @rule(data=st.data())
    def cancel(self, data):
        family = [self.pick(data, list(self.tasks.values()))]
        self.write(control.cancel, [family[0].id])
        level = family = [task for task in family if task.finished is None]
        while level:
            for task in level:
                task.canceling = True
            below = []
            for task in level:
                for child in [child for child in task.children if child.finished is None]:
                    others = [p for p in self.parents(child) if p.finished is None]
                    if child.shared or not all(parent.canceling for parent in others):
                        task.let_go.append(child)
                    elif child not in task.let_go:
                        below.append(child)
            level, family = below, family + below
        for task in family:
            if task.status in ("scheduled", "queued", "waiting"):
                self.finish(task, "canceled")
            self.close(task)

    @precondition(lambda self: self.tasks)
    @rule(data=st.data())
    def retry(self, data):
        root = self.pick(data, list(self.tasks.values()))
        if self.parents(root) or root.children:  # test_children.py retries families
            return
        retried = root.status in ("failed", "canceled")
        assert self.write(control.retry, [root.id]) == retried
        if retried:
            root.status, root.finished, root.canceling, root.crashes = "queued", None, False, 0
            root.since = self.now

    @rule()
    def pass_time(self):
        self.clock += STEP
        self.store.skew = self.clock
        self.write(claims.queue_due)
        for task in self.tasks.values():
            if task.status in ("scheduled", "waiting") and task.due <= self.clock:
                task.status = "queued"

    @invariant()
    def the_store_agrees_after_pruning(self):
        self.write(prune.some)
        for task in list(self.tasks.values()):
            if self.expired(task):
                del self.tasks[task.id]

        async def read(turn):
            sql = (
                "SELECT id, status, attempts, interruptions, cancel_requested FROM longtasks_tasks"
            )
            return await turn.rows(sql), await stats.counts(turn)

        rows, counts = run_blocking(self.service.read(read))
        assert {row[0]: tuple(row[1:]) for row in rows} == {
            t.id: (t.status, t.attempts, t.interruptions, t.canceling) for t in self.tasks.values()
        }
        present = {count.status: count.present for count in counts if count.present}
        assert present == Counter(task.status for task in self.tasks.values())


@dataclasses.dataclass
class Waits:
    """What one task's code waits for: a signal, and perhaps other tasks beside it."""

    mail: list = dataclasses.field(default_factory=list)
    taken: int = 0
    listening: bool = False
    awaited: list = dataclasses.field(default_factory=list)
    awaits_opened: int = 0
    looked_under: int = 0  # the claim under which the code last found nothing to go on with


class WaitingMachine(Machine):
    """Code opens its waits in one turn and is unloaded in a later one. Much can come between."""

    def __init__(self, tasks):
        super().__init__(tasks)
        self.waits, self.sent = defaultdict(Waits), itertools.count()

    def wake(self, task):
        task.woken = True
        if task.status == "waiting":
            task.status, task.since = "queued", self.now

    def ended(self, task):
        for other in self.tasks.values():
            awaited = self.waits[other.id].awaited
            if task in awaited:
                awaited.remove(task)
                if not awaited:
                    self.wake(other)

    def step(self, task, name, occurrence, number, status="waiting"):
        row = StepRow(name, occurrence, number, name, status, self.store.now())
        return steps.Save(task.id, task.claims, row)

    def ready_to_unload(self):
        return [t for t in self.claimed() if self.waits[t.id].looked_under == t.claims]

    @precondition(lambda self: self.claimed())
    @rule(data=st.data(), unload=st.booleans(), deadline=st.booleans())
    def receive(self, data, unload, deadline):
        task = self.pick(data, self.claimed())
        waits = self.waits[task.id]
        while True:
            place = task, "signal", waits.taken, 2 * waits.taken
            found = self.write(signals.wait_for, self.step(*place))
            if not waits.mail:
                break
            assert found.value == waits.mail.pop(0)
            assert self.write(signals.take, self.step(*place, "succeeded"), found.key)
            waits.taken, task.crashes = waits.taken + 1, 0  # a new step clears the count
        assert found is True
        waits.listening, waits.looked_under = True, task.claims
        if unload:
            self.unload(data, deadline)

    @precondition(lambda self: self.claimed())
    @rule(data=st.data(), how_many=st.integers(1, 2), unload=st.booleans())
    def wait_for_tasks(self, data, how_many, unload):
        task = self.pick(data, self.claimed())
        waits = self.waits[task.id]
        if waits.awaited:
            return
        others = [self.pick(data, task.children or [*self.tasks.values()]) for _ in range(how_many)]
        opened = self.step(task, "tasks", waits.awaits_opened, 2 * waits.awaits_opened + 1)
        ids = [other.id for other in others]
        if any(self.is_above(other, task) for other in others):
            with pytest.raises(Conflict, match="cannot wait for it"):
                self.write(steps.await_tasks, opened, ids)
            return
        waits.awaited = [other for other in dict.fromkeys(others) if other.finished is None]
        assert self.write(steps.await_tasks, opened, ids) == (not waits.awaited)
        task.needs += others
        waits.awaits_opened += 1
        if waits.awaited and not (waits.listening and waits.mail):
            waits.looked_under = task.claims
            if unload:
                self.unload(data, False)

    @precondition(lambda self: self.ready_to_unload())
    @rule(data=st.data(), deadline=st.booleans())
    def unload(self, data, deadline):
        task = self.pick(data, self.ready_to_unload())
        wake_at = self.store.now() + DELAY if deadline else 0
        ending = Ending(Outcome.WAITING, again_at=wake_at, waits="[]")
        assert self.write(attempts.end, [attempts.End(task.id, task.claims, ending)]) == [True]
        if task.canceling:
            return self.finish(task, "canceled")
        task.status, task.replays = "queued" if task.woken else "waiting", True
        task.due = self.clock + DELAY if deadline else math.inf
        task.since, task.crashes = self.now if task.woken else wake_at, 0

    @precondition(lambda self: self.tasks)
    @rule(data=st.data(), repeated=st.booleans())
    def send(self, data, repeated):
        listening = [task for task in self.tasks.values() if self.waits[task.id].listening]
        task, value = self.pick(data, listening or [*self.tasks.values()]), str(next(self.sent))
        signal = signals.NewSignal(value, task.id, "signal", value, None, None)
        if task.finished is not None:
            with pytest.raises(Conflict, match="takes no signal"):
                self.write(signals.send, signal, 2**20)
            return
        for _ in range(1 + repeated):
            self.write(signals.send, signal, 2**20)
        self.waits[task.id].mail.append(value)
        if self.waits[task.id].listening:
            self.wake(task)

    @invariant()
    def no_task_waits_for_what_has_come(self):
        for task in [task for task in self.tasks.values() if task.status == "waiting"]:
            waits = self.waits[task.id]
            assert not (waits.listening and waits.mail)
            assert waits.listening or waits.awaited
            assert task.due > self.clock
