"""examples/csv_import."""

import contextlib
import csv
import importlib
import io
import sqlite3

import pytest
from fastapi.testclient import TestClient

from longtasks import File
from longtasks.testing import context, isolated

from ..conftest import sqlite_only
from ..support.processes import ROOT
from ..support.waiting import until

FOLDER = ROOT / "examples" / "csv_import"
HEADER = "day,description,amount\n"
JSON = {"Accept": "application/json"}
# Holds the import inside one batch's transaction, for as long as its process lives.
STALL = """
CREATE VIEW endless AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n;
CREATE TRIGGER stall AFTER INSERT ON expenses WHEN NEW.row = 1201
BEGIN SELECT count(*) FROM endless; END;
"""


def rows(count):
    """Every hundredth is bad."""
    lines = (f"2026-11-02,Item {n},{'1.25' if n % 100 else 'free'}\n" for n in range(1, count + 1))
    return (HEADER + "".join(lines)).encode()


def good(count):
    return [(f"Item {n}",) for n in range(1, count + 1) if n % 100]


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("SESSION_SECRET", "a secret for tests")
    monkeypatch.syspath_prepend(FOLDER)
    site = importlib.import_module("expenses")
    site.books.set_password("ann", "ann's password")
    return site


@pytest.fixture
def db(site):
    with contextlib.closing(sqlite3.connect("expenses.db", timeout=45)) as db:
        yield db


def stored(db):
    return db.execute("SELECT description FROM expenses ORDER BY row").fetchall()


def sign_in(client, name="ann"):
    client.post("/sign-in", data={"name": name, "password": f"{name}'s password"})
    return client


def upload(client, content, name="expenses.csv"):
    return client.post("/imports", files={"source": (name, content)}, headers=JSON).json()


def rejected(client, task):
    return list(csv.DictReader(io.StringIO(client.get(task["result"]["rejects"]["url"]).text)))


def test_the_sample_is_imported_for_its_owner_alone(site, db):
    site.books.set_password("bo", "bo's password")
    with isolated(site.tasks) as kit:
        ann, other = sign_in(TestClient(site.app)), TestClient(site.app)
        assert other.post("/sign-in", data={"name": "ann", "password": "x"}).status_code == 401
        assert other.post("/imports", files={"source": b"x"}).status_code == 401
        sample = ("<b>.csv", (FOLDER / "sample.csv").read_bytes())
        page = ann.post("/imports", files={"source": sample})
        (task,) = kit.enqueued()
        assert (page.status_code, page.url.path) == (200, f"{task.url}/view")
        assert sign_in(other, "bo").post(f"/imports/{task.id}/cancel").status_code == 404
        kit.drain()
        task, home = ann.get(task.url).json(), ann.get("/").text
        url = task["result"]["rejects"]["url"]
        assert "3 imported" in home and f'{url}">2 rejected' in home and "<b>" not in home
        reasons = [(row["row"], row["reason"].split(":")[0]) for row in rejected(ann, task)]
        assert reasons == [("3", "day"), ("4", "amount")]
        assert other.get(url).status_code == 404 and task["id"] not in other.get("/").text
    totals = db.execute("SELECT owner, sum(cents) FROM expenses GROUP BY owner").fetchall()
    assert totals == [("ann", 29100)]


def test_a_broken_file_stores_nothing(site, db):
    with isolated(site.tasks) as kit:
        client = sign_in(TestClient(site.app))
        for content in b"", b"a,b\n1,2\n", rows(900) + b"\xff", rows(900) + b'1,"open,2':
            upload(client, content)
        kit.drain()
        assert [(task.error.code, task.attempts) for task in kit.enqueued()] == [
            ("bad_file", 1)
        ] * 4
    assert stored(db) == []


def test_a_batch_that_was_stored_but_not_checkpointed_is_not_doubled(site, db):
    source = File.of(rows(1100) + b"2026-11-02,Too many,1,2\n2026-11-02\n")
    site.import_expenses(context(owner="ann"), source)
    report = site.import_expenses(context(owner="ann", saved=500), source)
    assert (report.imported, report.rejected) == (1089, 13) and stored(db) == good(1100)


@sqlite_only
def test_a_real_server_resumes_after_a_kill_and_cancels(db, launch):
    db.executescript(STALL)
    server = launch.uvicorn("expenses:app", "--app-dir", FOLDER)
    client = sign_in(server.http)

    def until_done(task, count):
        until(lambda: (client.get(task["url"]).json()["progress"] or {}).get("done") == count)

    task = upload(client, rows(2000))
    until_done(task, 1000)
    server.kill()
    assert stored(db) == good(1000)
    db.execute("DROP TRIGGER stall")
    launch.uvicorn("expenses:app", "--app-dir", FOLDER, port=server.port)
    task = client.get(task["url"], params={"wait": 45}).json()
    assert (task["status"], task["interruptions"]) == ("succeeded", 1)
    assert task["result"]["imported"] == 1980 and stored(db) == good(2000)
    assert [int(row["row"]) for row in rejected(client, task)] == list(range(100, 2001, 100))

    db.execute("DELETE FROM expenses")  # its lock holds the next import in its first batch
    task = upload(client, rows(20_000))
    until_done(task, 0)
    assert client.post(f"/imports/{task['id']}/cancel").status_code == 303
    db.commit()
    assert client.get(task["url"], params={"wait": 45}).json()["status"] == "canceled"
    assert 0 < len(stored(db)) < len(good(20_000))
