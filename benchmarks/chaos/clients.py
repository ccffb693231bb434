"""Callers that go to any server, and repeat a request until one of them answers it."""

import contextlib
import hashlib
import http.client
import http.server
import json
import random
import threading
import time

from standardwebhooks import Webhook, WebhookVerificationError

from tests.support.processes import ADMIN

from .. import journal
from ..scenarios.shared import Client
from .terms import OWNERS, WEBHOOK_SECRET, outcome

FINISHED = ("succeeded", "failed", "canceled")


class GaveUp(Exception):
    pass


def digest(data):
    return hashlib.sha256(data).hexdigest()


class Clients:
    """They give up once `patience` is set and no task has been found ended for that long."""

    def __init__(self, ports, sessions):
        self._ports, self._sessions = ports, sessions
        self.patience, self.moved_at = float("inf"), time.monotonic()

    def pause(self, seconds):
        if time.monotonic() > self.moved_at + self.patience:
            raise GaveUp
        time.sleep(seconds)

    def ask(self, method, path, body=None, headers=ADMIN, *, again=(), fine=()):
        """The body of a good answer, or None. A refusal that is not expected is noted."""
        timeout = 1.5
        while True:
            client, asked = Client(random.choice(self._ports), timeout), time.monotonic()
            with (
                contextlib.closing(client),
                contextlib.suppress(OSError, http.client.HTTPException),
            ):
                status, answer = client.call(method, path, body, headers)
                if status < 300:
                    return answer
                if status not in (503, *again):
                    if status not in fine:
                        journal.note("refused", path=path, status=status, answer=answer.decode())
                    return None
            timeout *= 1.3 if time.monotonic() - asked > timeout else 1  # the machine may be slow
            self.pause(0.1)

    def get(self, path):
        return json.loads(self.ask("GET", path) or "null")

    def start(self, name, number, arguments, facts, *, query="", file=None, **options):
        """Returns the task's id. `facts` are for the judge, and `options` need an admin."""
        owner = random.Random(number).choice(list(OWNERS)) if "number" in arguments else "north"
        path, body = f"/tasks/{name}{query}", json.dumps(arguments).encode()
        headers = {"Authorization": f"Bearer {OWNERS[owner]}"}
        if options:
            whole = {"name": name, "args": arguments, "owner": owner, **options}
            path, body, headers = "/tasks", json.dumps(whole).encode(), dict(ADMIN)
        if file:
            body, headers["Content-Type"] = _form(number, file)
        if "number" in arguments:
            headers["Idempotency-Key"] = f"task-{number}"
        journal.note("sent", number=number, type=name, **facts, **options)
        # A server that has not been deployed yet refuses the newest argument.
        again = [422] if any(key.startswith("option") for key in arguments) else []
        if answer := self.ask("POST", path, body, headers, again=again):
            journal.note("accepted", id=(task_id := json.loads(answer)["id"]), number=number)
            return task_id
        raise GaveUp

    def send(self, task_id, name, value, *, in_session):
        """A task that has ended may refuse it, since a repeat can come that late."""
        if in_session:
            self._sessions.send(task_id, name, value, self.pause)
        else:
            path, headers = f"/tasks/{task_id}/signals/{name}", {**ADMIN, "Idempotency-Key": value}
            self.ask("POST", path, json.dumps(value).encode(), headers, fine=[409])

    def follow(self, task_id):
        """Returns the task once it has ended."""
        while task := self.get(f"/tasks/{task_id}"):
            if task["status"] in FINISHED:
                journal.note("seen", **outcome(task))
                self.moved_at = time.monotonic()
                return task
            self.pause(0.5)
        raise GaveUp

    def record(self, task_id):
        """The last word on a task, with the queue's account of the attempts if it had several."""
        task = self.follow(task_id)
        page = task["attempts"] > 1 and self.get(f"/tasks/{task_id}/attempts")
        if isinstance(task["result"], dict):
            data = self.ask("GET", f"/tasks/{task_id}/result") or b""
            journal.note("downloaded", id=task_id, digest=digest(data))
        journal.note(
            "record",
            **outcome(task),
            **{key: task[key] for key in ("name", "error", "attempts", "interruptions")},
            history={one["number"]: one["outcome"] for one in page["items"]} if page else {},
        )


def _form(number, data):
    edge = digest(data)
    part = f"--{edge}\r\nContent-Disposition: form-data; name="
    head = f'{part}"number"\r\n\r\n{number}\r\n{part}"source"; filename="source.bin"\r\n\r\n'
    body = head.encode() + data + f"\r\n--{edge}--\r\n".encode()
    return body, f"multipart/form-data; boundary={edge}"


class _Receiver(http.server.BaseHTTPRequestHandler):
    """It turns one in four deliveries down, once."""

    def do_POST(self):
        body, delivery = (
            self.rfile.read(int(self.headers["Content-Length"])),
            self.headers["webhook-id"],
        )
        if len(body) < int(self.headers["Content-Length"]):  # its sender was killed
            return
        takes = delivery in self.server.met or random.random() > 0.25
        self.server.met.add(delivery)
        try:
            task = Webhook(WEBHOOK_SECRET).verify(body, dict(self.headers))
        except WebhookVerificationError as error:
            journal.note("refused", path="The webhook's receiver", status=401, answer=str(error))
        else:
            if takes:
                journal.note("webhook", delivery=delivery, **outcome(task))
        with contextlib.suppress(OSError):
            self.send_response_only(204 if takes else 500)
            self.end_headers()


@contextlib.contextmanager
def receiving_webhooks():
    """Gives the receiver's URL."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Receiver) as server:
        server.met = set()
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
