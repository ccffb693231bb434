"""examples/orders."""

import contextlib
import importlib
import os
import signal
import sqlite3
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient

from longtasks.plumbing.bridge import run_blocking
from longtasks.testing import isolated

from ..conftest import sqlite_only
from ..support.postgres import free_port
from ..support.processes import ADMIN, ROOT
from ..support.waiting import until

FOLDER = ROOT / "examples" / "orders"
MANAGER = {"Authorization": "Bearer manager"}
ORDER, ADDRESS = {"item": "kettle", "card": "good"}, {"street": "1 Main Street", "city": "Lisbon"}


@pytest.fixture
def orders(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.setenv("MANAGER_TOKEN", "manager")
    monkeypatch.delenv("COOLING_OFF", raising=False)
    return importlib.import_module("orders")


@pytest.fixture
def kit(orders):
    with isolated(orders.tasks, now="2027-03-01T00:00Z") as kit:
        yield kit


def records():
    """All that the providers have done, each with how often it was asked for."""
    with contextlib.closing(sqlite3.connect("simulated-providers.db", timeout=45)) as db:
        return db.execute("SELECT kind, requests FROM records ORDER BY rowid").fetchall()


def place(orders, kit, **changes):
    order = orders.fulfil.enqueue_sync(**ORDER | changes)
    kit.drain()
    return order


def test_an_order_ships_a_day_after_its_approval(orders, kit):
    with TestClient(orders.app) as http:
        order = http.post("/tasks/fulfil", json=ORDER).json()
        url, review = order["url"], f"/orders/{order['id']}/review"
        kit.drain()
        assert http.post(f"{url}/signals/address", json=ADDRESS).status_code == 200
        kit.drain()
        yes = {"approved": True}
        refused = [
            http.post(f"{url}/signals/review", json=yes),
            http.post(review, json=yes, headers={"Authorization": "Bearer customer"}),
            http.post("/orders/7/review", json=yes, headers=MANAGER),
        ]
        assert [answer.status_code for answer in refused] == [403, 403, 404]
        for approved in True, False:
            assert http.post(review, json={"approved": approved}, headers=MANAGER).is_success
        kit.advance("23h59m")
        assert http.get(url).json()["waits"][0]["name"] == "cooling off"
        assert records() == [("charge", 1)]
        kit.advance("1m")
        assert http.get(url).json()["result"].startswith("simulated_shipment_")
    assert records() == [("charge", 1), ("shipment", 1)]
    assert [step.kind for step in kit.steps(order["id"])] == [
        *("function", "question", "signal", "sleep", "task")
    ]


@pytest.mark.parametrize("code", ["rejected", "canceled", "expired", "undeliverable"])
def test_an_order_that_comes_to_nothing_is_refunded_once(orders, kit, code):
    order = place(orders, kit)
    kit.send(order, "address", ADDRESS | ({"city": "Atlantis"} if code == "undeliverable" else {}))
    if code != "expired":
        kit.send(order, "review", {"approved": code != "rejected"})
    if code == "canceled":
        order.cancel_sync()
    kit.advance("3d")
    assert order.get_sync().error.code == code
    assert records() == [("charge", 1), ("refund", 1)]
    order.retry_sync()
    kit.advance("3d")
    assert order.get_sync().status == "failed"
    assert [kind for kind, _ in records()] == ["charge", "refund"]


def test_nothing_is_refunded_if_nothing_was_charged(orders, kit):
    orders.fulfil.enqueue_sync(**ORDER).cancel_sync()
    assert place(orders, kit, card="declined").get_sync().error.code == "declined"
    assert [(t.status, t.result) for t in kit.enqueued(orders.refund)] == [("succeeded", None)] * 2
    assert records() == []


class Shop:
    """A real server, which is started again on the same database whenever it has been killed."""

    def __init__(self, launch):
        self.launch = launch
        self.start()

    def start(self):
        self.spawn()
        self.server.ready()

    def spawn(self):
        path = os.pathsep.join(map(str, [ROOT, FOLDER]))
        env = {"PYTHONPATH": path, "MANAGER_TOKEN": "manager", "COOLING_OFF": "4s"}
        command = "-m", "uvicorn", "tests.apps.doomed_orders:app", "--port", (port := free_port())
        self.server = self.launch.python(*command, port=port, env=env)

    def post(self, path, body=None, headers=None):
        return self.server.http.post(path, json=body, headers=headers).raise_for_status()

    def get(self, path):
        return self.server.http.get(path, headers=ADMIN).json()

    def place(self):
        return self.post("/tasks/fulfil", ORDER).json()["id"]

    def reach(self, order, name):
        def is_there():
            task = self.get(f"/tasks/{order}")
            return task["status"] == "waiting" and task["waits"][0]["name"] == name

        until(is_there)

    def refunds_made(self, count):
        until(lambda: len(self.get("/tasks?name=refund&status=succeeded")["items"]) == count)
        return len(self.get("/tasks?name=refund")["items"]) == count

    def dies_after(self, kind, cause):
        Path(f"die-after-{kind}").touch()
        with contextlib.suppress(httpx.TransportError):  # it may die before it has answered
            cause()
        assert self.server.wait() == -signal.SIGKILL


@sqlite_only
def test_a_kill_at_every_stage_leaves_one_charge_and_one_shipment(launch):
    shop = Shop(launch)
    shop.dies_after("charge", shop.place)
    assert records() == [("charge", 1)]
    shop.start()
    (order,) = [task["id"] for task in shop.get("/tasks")["items"]]
    for wait, path, value, headers in [
        ("address", f"/tasks/{order}/signals/address", ADDRESS, None),
        ("review", f"/orders/{order}/review", {"approved": True}, MANAGER),
    ]:
        shop.reach(order, wait)
        shop.server.kill()
        shop.start()
        shop.post(path, value, headers)
    shop.reach(order, "cooling off")
    shop.server.kill()
    assert records() == [("charge", 2)]
    shop.dies_after("shipment", shop.spawn)
    shop.start()
    task = shop.get(f"/tasks/{order}?wait=60")
    assert (task["status"], task["children"]["total"]) == ("succeeded", 1)
    assert records() == [("charge", 2), ("shipment", 2)]
    assert shop.refunds_made(0)


@sqlite_only
def test_a_kill_in_a_charge_or_a_refund_leaves_one_refund(launch, make_tasks):
    shop = Shop(launch)
    rejected = shop.place()
    shop.reach(rejected, "address")
    shop.post(f"/orders/{rejected}/review", {"approved": False}, MANAGER)
    shop.dies_after("refund", lambda: shop.post(f"/tasks/{rejected}/signals/address", ADDRESS))
    shop.start()
    assert shop.refunds_made(1) and records() == [("charge", 1), ("refund", 2)]

    # Canceled while the server is down: the money has gone, and no step says so.
    shop.dies_after("charge", shop.place)
    tasks = make_tasks()
    canceled = tasks.handle(run_blocking(tasks.list(name="fulfil")).items[0].id)
    canceled.cancel_sync()
    shop.start()
    assert shop.refunds_made(2) and records()[2:] == [("charge", 1), ("refund", 1)]
    assert (canceled.get_sync().status, canceled.steps_sync()) == ("canceled", [])
