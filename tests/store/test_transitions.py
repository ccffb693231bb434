"""A state machine drives the real store, and a plain model says what it must then hold."""

import dataclasses
import inspect
import re
from collections import Counter
from typing import get_args

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from sqlalchemy.exc import IntegrityError

from longtasks.model.endings import Ending
from longtasks.model.names import new_id
from longtasks.model.records import NewTask, StatusName
from longtasks.model.states import FINISHED, MOVES, Outcome, Status
from longtasks.model.views import error_text
from longtasks.plumbing.bridge import run_blocking
from longtasks.store import attempts, claims, control, enqueue, prune, stats, transitions, workers
from longtasks.store.conditions import WantedType
from longtasks.store.tables import Base

from ..support.processes import ROOT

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
    attempts: int = 0
    interruptions: int = 0
    crashes: int = 0
    canceling: bool = False
    worker: str | None = None
    pending: str | None = None
    finished: float | None = None
    children: list["Model"] = dataclasses.field(default_factory=list, repr=False)
    let_go: list["Model"] = dataclasses.field(default_factory=list, repr=False)
    shared: bool = False  # a start with no parent has asked for it


class Machine(RuleBasedStateMachine):
    def __init__(self, service):
        super().__init__()
        self.service, self.store = service, run_blocking(service.open())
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
        return upper is task or any(self.is_above(upper, parent) for parent in self.parents(task))

    def finish(self, task, status):
        task.pending = "canceled" if task.canceling and status == "failed" else status
        task.status = "running"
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
        for parent in self.parents(task):
            self.close(parent)

    def expired(self, task):
        needed = any(p.status != "succeeded" and not self.expired(p) for p in self.parents(task))
        return task.finished is not None and task.finished + RETENTION < self.clock and not needed

    def again(self, task, due):
        if task.canceling:
            return self.finish(task, "canceled")
        task.status, task.due = "scheduled" if due > self.clock else "queued", due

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
            task.parent, task.parent_claim = parent.id, parent.attempts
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
        admitted = [task.id for task in queued if task.crashes]
        taken = self.write(claims.take, worker, [WantedType("t", "q")], admitted, free)
        expected = sorted(queued, key=lambda task: (-task.priority, task.id))[:free]
        for task in expected:
            task.status, task.worker, task.attempts = "running", worker, task.attempts + 1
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
        current = task in self.claimed() and task.attempts == claimed.attempt
        assert self.write(attempts.end, [ending]) == [current]
        if current:
            self.again(task, self.clock + DELAY) if again_at else self.finish(task, outcome)

    @rule(worker=WORKERS, orderly=st.sampled_from([False, False, True]))
    def lose_a_worker(self, worker, orderly):
        self.write(workers.beat, worker, 9e8, orderly)
        self.write(workers.remove, [worker], [])
        self.join(worker)
        for task in [task for task in self.claimed() if task.worker == worker]:
            task.interruptions += 1
            task.crashes += not orderly
            self.again(task, 0) if task.resumes and task.crashes < 3 else self.finish(
                task, "failed"
            )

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
            if task.status in ("scheduled", "queued"):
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

    @rule()
    def pass_time(self):
        self.clock += STEP
        self.store.skew = self.clock
        self.write(claims.queue_due)
        for task in self.tasks.values():
            if task.status == "scheduled" and task.due <= self.clock:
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


@pytest.fixture
def moves(monkeypatch):
    """Each change of status that a verb has really made, as (verb, from, to)."""
    seen = set()

    def watched(name, verb):
        async def call(turn, *args):
            statuses = "SELECT id, status FROM longtasks_tasks"
            before, result = dict(await turn.rows(statuses)), await verb(turn, *args)
            after = await turn.rows(statuses)
            seen.update((name, before.get(id), to) for id, to in after if before.get(id) != to)
            return result

        return call

    for name, verb in inspect.getmembers(transitions, inspect.iscoroutinefunction):
        monkeypatch.setattr(transitions, name, watched(name, verb))
    return seen


ALLOWED = {(verb, was, to) for verb, moves in MOVES.items() for was, to in moves}


def test_the_diagram_in_the_manual_shows_the_allowed_moves():
    arrows = re.findall(r"^ +(\S+) --> (\w+): (.*)", (ROOT / "docs/design.md").read_text(), re.M)
    assert {
        (verb, None if was == "[*]" else was, to)
        for was, to, verbs in arrows
        for verb in verbs.split(", ")
    } == ALLOWED
    assert get_args(StatusName) == tuple(Status)


def test_no_other_module_changes_a_state():
    state = "status|pending_status|blocked|cancel_requested|finished_at"
    changes = re.compile(
        rf"(UPDATE longtasks_tasks((?!WHERE).)*|update\(Tasks\).*?values\([^)]*)\b({state}) ?=[^=]"
        r"|INSERT INTO longtasks_tasks|insert\(Tasks\)",
        re.S,
    )
    files = [path.name for path in ROOT.glob("src/**/*.py") if changes.search(path.read_text())]
    assert files == ["transitions.py"]


@pytest.mark.parametrize(
    "change",
    [
        "status = 'paused'",
        "status = 'succeeded'",
        "finished_at = 1",
        "expires_at = 1",
        "cancel_requested = true",
        "pending_status = 'failed'",
        "status = 'running', pending_status = 'queued'",
        "status = 'running', blocked = 1",
        "status = 'scheduled', blocked = 3",
        "blocked = 9",
    ],
)
async def test_the_database_refuses_an_impossible_state(tasks, engine, change):
    await tasks.task(name="queued")(lambda: None).enqueue()
    with pytest.raises(IntegrityError, match="longtasks_tasks_state"), engine.begin() as connection:
        connection.exec_driver_sql(f"UPDATE longtasks_tasks SET {change}")


def test_starts_claims_cancels_retries_crashes_and_pruning(tasks, moves):
    options = settings(
        max_examples=25,
        stateful_step_count=50,
        deadline=None,
        database=None,
        phases=[Phase.generate],  # shrinking would take minutes
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(20261231)(lambda: Machine(tasks._service)), settings=options)
    assert moves <= ALLOWED
    assert {verb for verb, _, _ in moves} >= MOVES.keys() - {"hurry"}  # it has no `unique` tasks
