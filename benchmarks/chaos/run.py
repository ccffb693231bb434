"""Deals out the tasks and the faults, and then lets everything settle."""

import contextlib
import queue
import random
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from tests.support.processes import ADMIN
from tests.support.waiting import until

from .. import journal
from .clients import Clients, GaveUp

LEASE = 2
SETTLING = 90  # seconds, after which what has not ended counts as lost


class Size(NamedTuple):
    servers: int
    tasks: int
    faults: int
    outages: int


FULL, SHORT = Size(4, 20_000, 100, 6), Size(3, 600, 6, 2)


class Servers:
    """Each keeps its port across restarts. One is in `well` while no fault has hold of it."""

    def __init__(self, launcher, ports):
        self._launcher, self.ports, self.well = launcher, ports, queue.Queue()
        for server in [self._start(port) for port in self.ports]:
            self.well.put(server.ready())

    def _start(self, port):
        command = ["-m", "uvicorn", "benchmarks.chaos.application:app", "--no-access-log"]
        settings = {"lease": LEASE, "shutdown_grace": 0.2, "max_pending": FULL.tasks}
        return self._launcher.python(*command, "--port", port, port=port, **settings)

    def suffer(self, server, fault):
        try:
            if server.popen.poll() is not None:
                journal.note("died", victim=server.pid, output=server.output[-2000:])
                fault = "kill"
            journal.note("fault", kind=fault, victim=server.pid)
            if fault == "freeze":
                server.signal(signal.SIGSTOP)
                time.sleep(LEASE * 1.75)
                server.signal(signal.SIGCONT)
            else:
                server.kill() if fault == "kill" else server.terminate()
                server = self._start(server.port)
            while not _comes_up(server):
                server = self._start(server.port)
        finally:
            self.well.put(server)


def _comes_up(server):
    """False for one that started during an outage: it exits, for its supervisor to try again."""
    try:
        return server.ready()
    except AssertionError:
        if server.popen.poll() is None or "errors.Unavailable" not in server.output:
            raise
        return False


@contextlib.contextmanager
def _reserved_port():
    """Bound without listening, so that no other program is given it while its server is down."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("", 0))
        yield holder.getsockname()[1]


def _outage(cluster, mode):
    journal.note("outage", mode=mode)
    cluster.stop(mode)
    time.sleep(LEASE * 1.25 if mode == "immediate" else 0)
    cluster.start()


def _order(dice, number):
    """A task's type and arguments. A few are slow, so that every fault finds some running."""
    return dice.choice(["on_loop", "in_thread"]), {
        "number": number,
        "seconds": dice.uniform(0, 1 if dice.random() < 0.15 else 0.02),
        "fate": dice.choices(["succeed", "retry", "fail"], [92, 6, 2])[0],
    }


def _record(clients, task_id):
    """The last word on a task, with the queue's account of the attempts if it had several."""
    if task := clients.follow(task_id):
        attempts = {}
        if task["attempts"] > 1 and (
            page := clients.ask("GET", f"/tasks/{task_id}/attempts", headers=ADMIN)
        ):
            attempts = {attempt["number"]: attempt["outcome"] for attempt in page["items"]}
        journal.note("record", id=task_id, interruptions=task["interruptions"], attempts=attempts)


def _wait(futures):
    for future in futures:
        with contextlib.suppress(GaveUp):  # the judge will find what is missing
            future.result()


def run(launcher, cluster, size, seed):
    with contextlib.ExitStack() as stack:
        ports = [stack.enter_context(_reserved_port()) for _ in range(size.servers)]
        _play(Servers(launcher, ports), cluster, size, random.Random(seed))


def _play(servers, cluster, size, dice):
    clients, batch = Clients(servers.ports), size.tasks // size.faults
    faults = (["kill", "freeze", "restart"] * size.faults)[: size.faults]
    dice.shuffle(faults)
    outages = dice.sample(range(size.faults), size.outages) if cluster else []
    calls, harms = [], []

    def call(name, arguments):
        if task_id := clients.start(name, arguments):
            calls.append(followers.submit(clients.follow, task_id))

    with (
        contextlib.closing(clients),
        ThreadPoolExecutor(8) as followers,
        ThreadPoolExecutor(32) as callers,
        ThreadPoolExecutor(size.servers) as harmers,
        ThreadPoolExecutor(1) as operator,
    ):
        try:
            for step, fault in enumerate(faults):
                victim, strike = servers.well.get(), dice.randrange(batch // 2, batch)
                for index in range(batch):
                    calls.append(callers.submit(call, *_order(dice, step * batch + index)))
                    if index == strike:
                        harms.append(harmers.submit(servers.suffer, victim, fault))
                    if index == batch // 2 and step in outages:
                        mode = ("immediate", "fast")[outages.index(step) % 2]
                        harms.append(operator.submit(_outage, cluster, mode))
                    time.sleep(1.3 / batch)
            _wait(harms)
            journal.note("calm")
            calm, clients.deadline = time.time(), time.monotonic() + SETTLING
            _wait(calls)
            with contextlib.suppress(AssertionError):
                until(lambda: _job_has_reached(calm), clients.deadline - time.monotonic())
            ids = {e["id"] for e in journal.read() if e["event"] in ("accepted", "started")}
            clients.deadline = time.monotonic() + SETTLING
            _wait([callers.submit(_record, clients, task_id) for task_id in ids])
        finally:
            clients.deadline = 0


def _job_has_reached(moment):
    """Whether a due time at or after the moment has started, and none before it is missing."""
    time.sleep(0.2)
    times = {entry["due"] for entry in journal.read("started") if "due" in entry}
    return times and max(times) >= moment and len(times) > round(max(times) - min(times))
