"""The workload. A story is what one client does, and says what it expects of each task."""

import itertools
import time
from pathlib import Path

from .. import journal
from .clients import digest
from .terms import LEASE

SHARES = {
    "plain": 30,
    "in_a_child": 2,
    "computing": 3,
    "checkpoints": 3,
    "file": 3,
    "webhook": 5,
    "parent": 8,
    "workflow": 8,
    "cancel": 6,
    "retry_by_hand": 2,
    "newest_argument": 2,
    "limits": 4,
    "alone": 6,
    "rates": 3,
    "order": 5,
    "debounce": 4,
    "unique": 4,
}
CULPRITS = {"kills_worker": 40, "kills_child": 120}  # one for every so many faults


class Story:
    def __init__(self, name, dice, clients, receiver, version):
        self._name, self._dice, self._clients = name, dice, clients
        self._receiver, self._version = receiver, version
        self._numbers = (f"{name}-{n}" for n in itertools.count())
        self._number = next(self._numbers)  # of the next task

    def _start(self, type, arguments, facts=None, *, numbered=True, **options):
        number, self._number = self._number, next(self._numbers)
        facts = {"fate": arguments.get("fate", "succeed"), **(facts or {})}
        arguments = {"number": number, **arguments} if numbered else arguments
        return self._clients.start(type, number, arguments, facts, **options)

    def _fate(self):
        return self._dice.choices(["succeed", "retry", "fail"], [7, 2, 1])[0]

    def _simple(self, type=None, facts=None, arguments=None, **options):
        """A few are slow, so that every fault finds some running."""
        seconds = self._dice.uniform(0, self._dice.choice([0.02, 0.02, 1]))
        return self._start(
            type or self._dice.choice(["on_loop", "in_thread"]),
            {"seconds": seconds, "fate": self._fate(), **(arguments or {})},
            {"expect": self._number, **(facts or {})},
            **options,
        )

    def plain(self):
        self._simple()

    def in_a_child(self):
        self._simple("in_process")

    def webhook(self):
        self._simple(facts={"webhook": True}, query=f"?webhook={self._receiver}")

    def newest_argument(self):
        self._simple("on_loop", arguments={f"option_{self._version}": 0} if self._version else {})

    def computing(self):
        size = self._dice.randrange(10**6)
        self._start("computes", {"size": size}, {"expect": (size - 1) * size * (2 * size - 1) // 6})

    def checkpoints(self):
        self._start("marathon", {"laps": 12})

    def file(self):
        data = self._dice.randbytes(self._dice.choice([1000, 100_000, 1_200_000]))
        self._start("reverses", {}, {"digest": digest(data[::-1])}, file=data)

    def kills_worker(self):
        self._start("kills_worker", {}, {"fate": "crash"})

    def kills_child(self):
        self._start("kills_child", {}, {"fate": "crash"})

    def parent(self):
        parts = [f"{self._number}.{n}" for n in range(3)]
        type = self._dice.choice(["holds_on", "lets_go"])
        return self._start(type, {"width": len(parts)}, {"expect": parts})

    def workflow(self):
        words = [f"{self._name} {n}" for n in range(2)]
        task_id = self._start("workflow", {"fate": self._fate()}, {"expect": words})
        for word in words:
            time.sleep(self._dice.uniform(0, 2))
            self._clients.send(task_id, "word", word, in_session=self._dice.random() < 0.5)

    def cancel(self):
        number = self._number
        task_id = self._dice.choice(
            [
                self.parent,
                self._simple,
                lambda: self._start("workflow", {"fate": "endless"}),  # it is sent no signal
                lambda: self._start("on_loop", {"seconds": 3600, "fate": "endless"}),
            ]
        )()
        time.sleep(self._dice.uniform(0, 1))
        journal.note("cancel", number=number)
        self._clients.ask("POST", f"/tasks/{task_id}/cancel")

    def retry_by_hand(self):
        number, task_id = self._number, self._simple(arguments={"fate": "mend"})
        self._clients.follow(task_id)
        Path(f"mended-{number}").touch()
        self._clients.ask("POST", f"/tasks/{task_id}/retry", fine=[409])

    def limits(self):
        for type in ["limited_on_loop", "limited_in_thread"] * 3:
            self._start(type, {"key": self._name})

    def alone(self):
        first = self._dice.choices(["alone", "alone_in_process"], [4, 1])[0]
        for type, seconds in (first, 2.5 * LEASE), ("alone", 0.3):
            self._start(type, {"key": self._name, "seconds": seconds})

    def rates(self):
        for key in "aaabb":
            self._start("metered", {"key": f"{self._name}{key}"})

    def order(self):
        for place in range(5):
            arguments = {"key": self._name, "fate": self._fate(), "naps": place == 1}
            options = {"start_within": self._dice.choice([0.5, 4])} if place == 2 else {}
            self._start("in_order", arguments, {"order": self._name}, **options)

    def _repeat(self, type, facts):
        for pause in 0, 0.1, 0.2, 0.45:  # the last tends to find the task running
            time.sleep(pause)
            self._start(type, {"key": self._name}, facts, numbered=False)

    def debounce(self):
        self._repeat("debounced", {"debounce": self._name})

    def unique(self):
        self._repeat("only_one", {"unique": self._name})
