"""Callers that go to any server, and repeat a request until one of them answers it."""

import contextlib
import http.client
import json
import random
import threading
import time

from .. import journal
from ..scenarios.shared import Client
from .application import outcome

FINISHED = ("succeeded", "failed", "canceled")


class GaveUp(Exception):
    pass


class Clients:
    def __init__(self, ports):
        self._ports, self._connections = ports, {}
        self.deadline = float("inf")

    def close(self):
        for client in self._connections.values():
            client.close()

    def ask(self, method, path, body=None, headers=None):
        """The JSON of a good answer, or None. A refusal other than 503 goes into the journal."""
        caller = threading.get_ident()
        while time.monotonic() < self.deadline:
            if caller not in self._connections:  # it keeps to one server until that one fails it
                self._connections[caller] = Client(random.choice(self._ports), timeout=1)
            client = self._connections[caller]
            with contextlib.suppress(OSError, http.client.HTTPException):
                status, answer = client.call(method, path, body, headers)
                if status < 300:
                    return json.loads(answer)
                if status != 503:
                    journal.note("refused", path=path, status=status, answer=answer.decode())
                    return None
            self._connections.pop(caller).close()
            time.sleep(0.02)
        raise GaveUp

    def start(self, name, arguments):
        """Returns the task's id."""
        number = arguments["number"]
        journal.note("sent", number=number)
        key = {"Idempotency-Key": f"chaos-task-{number:08}"}
        if task := self.ask("POST", f"/tasks/{name}", json.dumps(arguments).encode(), key):
            journal.note("accepted", id=task["id"], number=number)
            return task["id"]

    def follow(self, task_id):
        """Returns the task once it has ended."""
        while task := self.ask("GET", f"/tasks/{task_id}"):
            if task["status"] in FINISHED:
                journal.note("seen", **outcome(task))
                return task
            time.sleep(0.25)
