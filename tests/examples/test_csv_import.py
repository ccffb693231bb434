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
# Holds the import inside its third batch's transaction, for as long as its process lives. The
# row must be a good one, since a rejected row never reaches this table.
STALL = """
CREATE VIEW endless AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n;
CREATE TRIGGER stall AFTER INSERT ON expenses WHEN NEW.description = 'Item 1201'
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
    return db.execute("SELECT description FROM expenses ORDER BY line").fetchall()


def is_being_written():
    with contextlib.closing(sqlite3.connect("expenses.db", timeout=0)) as probe:
        try:
            probe.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            return error.sqlite_errorname == "SQLITE_BUSY"
    return False


def sign_in(client, name="ann"):
    client.post("/sign-in", data={"name": name, "password": f"{name}'s password"})
    return client


def upload(client, content, **choices):
    return client.post(
        "/imports", files={"source": ("a.csv", content)}, data=choices, headers=JSON
    ).json()


def rejected(client, task):
    content = client.get(task["result"]["rejects"]["url"]).content
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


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
        reasons = [(row["line"], row["reason"].split()[1]) for row in rejected(ann, task)]
        assert reasons == [("4", "day"), ("5", "amount")]
        assert other.get(url).status_code == 404 and task["id"] not in other.get("/").text
    totals = db.execute("SELECT owner, sum(cents) FROM expenses GROUP BY owner").fetchall()
    assert totals == [("ann", 29100)]


@pytest.fixture
def imports(site, db):
    """Uploads a file. Gives its task, and the expenses and the rejected rows that came of it."""
    with isolated(site.tasks) as kit:
        client = sign_in(TestClient(site.app))

        def run(content, **choices):
            with db:
                db.execute("DELETE FROM expenses")
            url = upload(client, content, **choices)["url"]
            kit.drain()
            task = client.get(url).json()
            found = db.execute("SELECT day, description, cents FROM expenses ORDER BY line")
            has_rejects = task["result"] and task["result"]["rejects"]
            return task, found.fetchall(), rejected(client, task) if has_rejects else []

        yield run


def test_a_broken_file_stores_nothing_and_says_why(imports):
    for content, cause in [
        (b"", "is empty"),
        (b"day;text;amount\n1;2;3\n", "no column named description"),
        (b"day,description,amount,Amount\n", "two columns named amount"),
        (rows(900) + b"\xff", "another encoding"),
    ]:
        task, found, _ = imports(content)
        assert (task["error"]["code"], task["attempts"], found) == ("bad_file", 1, [])
        assert cause in task["error"]["message"]


def test_files_as_spreadsheets_save_them(imports):
    plain = f'{HEADER}2026-11-02,"Café, two",1299.50\n'
    for text, choices in [
        ("\ufeffday;description;amount\r\n2.11.2026;Café, two;1.299,50\r\n;;\r\n", {}),
        ("day\tdescription\tamount\r2026/11/02\tCafe\u0301, two\t1\u00a0299,5", {}),
        ('Day, Description, Amount\n2 Nov 2026, "Café, two", "1,299.50"\n,,\n  \n', {}),
        (
            'sep=,\nMy "trip\n\nAmount,Note,Day,Description,\n1299.5,x,2026-11-02,"Café,\ntwo",\n',
            {},
        ),
        (plain.replace("50\n", "50,\n"), {}),
        (plain.replace("2026-11-02", "11/2/2026"), {"dates": "month first"}),
        (plain.replace("2026-11-02", "02/11/2026"), {"dates": "day first"}),
        (plain, {"encoding": "cp1252"}),
        (plain, {"encoding": "utf-16"}),
    ]:
        _, found, refused = imports(text.encode(choices.get("encoding", "utf-8")), **choices)
        assert (found, refused) == ([("2026-11-02", "Café, two", 129950)], []), text


def test_a_bad_row_comes_back_whole_with_its_line_and_spares_the_rest(imports):
    bad = {
        "2026-11-02,Laptop,1,299.00": "more cells",
        "0,Taxi,5": "day '0'",
        "1/2/2026,Taxi,5": "day '1/2/2026'",
        "2026-11-02,Taxi,1.200": "amount '1.200'",
        "2026-11-02,Taxi,1.200.50": "amount '1.200.50'",
        "2026-11-02,Taxi,0": "amount '0'",
        "2026-11-02,,5": "description",
        '2026-11-02,"Taxi,5': "quote",  # the next one would close it
        '2026-11-02,Pipe 3",five': "amount",
        '2026-11-02,"Big" taxi,5': "quote",
        '2026-11-02,"Never closed,5': "quote",
        "=1+1,Žluť,5": "day",
    }
    text = f"Title\n{HEADER}" + "".join(f"{line}\n2026-11-03,Good,1\n" for line in bad)
    _, found, refused = imports(text.encode())
    assert found == [("2026-11-03", "Good", 100)] * len(bad)
    assert [row["text"] for row in refused] == [*list(bad)[:-1], "'=1+1,Žluť,5"]
    assert [int(row["line"]) for row in refused] == list(range(3, 3 + 2 * len(bad), 2))
    for row, reason in zip(refused, bad.values(), strict=True):
        assert reason in row["reason"]
    _, found, refused = imports(b"day,description,amount,note\n2026-11-02,Laptop,1,299.00,\n")
    assert found == [] and "more cells" in refused[0]["reason"]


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
    until(is_being_written)
    server.kill()
    assert stored(db) == good(1000)
    db.execute("DROP TRIGGER stall")
    launch.uvicorn("expenses:app", "--app-dir", FOLDER, port=server.port)
    task = client.get(task["url"], params={"wait": 45}).json()
    assert (task["status"], task["interruptions"]) == ("succeeded", 1)
    assert task["result"]["imported"] == 1980 and stored(db) == good(2000)
    assert [int(row["line"]) for row in rejected(client, task)] == list(range(101, 2002, 100))

    db.execute("DELETE FROM expenses")  # its lock holds the next import in its first batch
    task = upload(client, rows(20_000))
    until_done(task, 0)
    assert client.post(f"/imports/{task['id']}/cancel").status_code == 303
    db.commit()
    assert client.get(task["url"], params={"wait": 45}).json()["status"] == "canceled"
    assert 0 < len(stored(db)) < len(good(20_000))
    assert f"{len(stored(db)):,} imported rows stayed" in client.get("/").text
    task = client.get(upload(client, rows(20_000))["url"], params={"wait": 45}).json()
    assert task["result"]["imported"] == 19_800 and stored(db) == good(20_000)
