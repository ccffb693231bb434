"""examples/billing."""

import contextlib
import importlib
import json
import shutil
import sqlite3

import pytest
from fastapi import FastAPI

from longtasks.plumbing.bridge import run_blocking
from longtasks.tasks import operations
from longtasks.testing import isolated

from ..conftest import sqlite_only
from ..support.processes import ROOT
from ..support.waiting import until

FOLDER = ROOT / "examples" / "billing"
MIDNIGHT = "2027-03-01T00:00+01:00"
SUMMARY = {"paid": 23, "declined": 2, "cents": 4500}  # of 25 sample customers


@pytest.fixture
def billing(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    billing = importlib.import_module("billing")
    billing.add_sample_customers(25)
    return billing


def query(file, sql):
    with contextlib.closing(sqlite3.connect(file, timeout=45)) as db, db:
        return db.execute(sql).fetchall()


def assert_charged_once(nights):
    charges = query("simulated-payments.db", "SELECT id, cents FROM charges ORDER BY id")
    paid = "SELECT charge_id, cents FROM invoices WHERE status = 'paid' ORDER BY charge_id"
    assert charges == query("billing.db", paid)
    assert len(charges) == nights * SUMMARY["paid"]
    assert sum(cents for _, cents in charges) == nights * SUMMARY["cents"]


def test_each_night_is_billed_once_within_the_rate(billing):
    with isolated(billing.tasks, now=MIDNIGHT) as kit:
        kit.advance("3h")
        assert sum(task.attempts for task in kit.enqueued(billing.charge)) == 10
        kit.advance("1d1h")
        assert_charged_once(nights=2)
        lost = "SELECT DISTINCT requests FROM charges WHERE card = 'answer-lost'"
        assert query("simulated-payments.db", lost) == [(2,)]
        query("billing.db", "UPDATE customers SET daily_cents = 999")
        run_blocking(billing.tasks.jobs.run("bill_customers"))
        kit.advance("1m")
        assert [task.result for task in kit.enqueued(billing.bill_customers)] == [SUMMARY] * 3
    assert_charged_once(nights=2)


def test_an_outage_fails_the_run_and_a_retry_completes_it(billing):
    class Down:
        def charge(self, *args, **kwargs):
            raise ConnectionError

    app = FastAPI()
    app.dependency_overrides[billing.get_provider] = lambda: Down()
    query("billing.db", "DELETE FROM customers WHERE id > 2")
    with isolated(billing.tasks, app=app, now=MIDNIGHT) as kit:
        kit.advance("4h")
        (run,) = kit.enqueued(billing.bill_customers)
        assert run.error.code == "unbilled"
        app.dependency_overrides.clear()
        run_blocking(operations.retry(billing.tasks._service, run.id))
        kit.advance("1m")
        assert kit.enqueued(billing.bill_customers)[0].result["paid"] == 2


@sqlite_only
def test_a_kill_between_the_charge_and_its_record_charges_nobody_twice(billing, launch):
    shutil.copytree(FOLDER, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.db*"))
    worker = launch.python("-m", "longtasks", "worker").ready()
    query("simulated-payments.db", importlib.import_module("payments").SCHEMA)
    with (
        contextlib.closing(sqlite3.connect("simulated-payments.db")) as provider,
        contextlib.closing(sqlite3.connect("billing.db", timeout=45)) as books,
    ):
        provider.execute("BEGIN IMMEDIATE")  # nobody is charged until the books are locked
        run = launch.python("-m", "longtasks", "jobs", "run", "bill_customers", "--watch", "--json")
        until(lambda: query("billing.db", "SELECT * FROM invoices"))
        books.execute("BEGIN IMMEDIATE")
        provider.rollback()
        until(lambda: query("simulated-payments.db", "SELECT * FROM charges WHERE card = 'good'"))
        worker.kill()
    launch.python("-m", "longtasks", "worker")
    assert run.wait() == 0
    task = json.loads(run.output)
    assert (task["result"], task["children"]["total"], task["interruptions"]) == (SUMMARY, 25, 1)
    assert query(
        "simulated-payments.db", "SELECT * FROM charges WHERE card = 'good' AND requests > 1"
    )
    assert_charged_once(nights=1)
