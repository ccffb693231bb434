import pytest

from benchmarks.chaos import judge
from benchmarks.chaos.run import Plan, run
from benchmarks.chaos.terms import LEASE


@pytest.mark.timeout(600)
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_every_promise_holds_through_each_kind_of_fault(database, request, tmp_path):
    cluster = request.getfixturevalue("own_cluster") if database == "postgres" else None
    entries = run(tmp_path, cluster, Plan(faults=10, seed=1, servers=3))
    assert judge.violations(entries) == []
    figures = judge.figures(entries)
    assert figures["in all"]["faults"] == 10
    assert figures["tasks, kills_worker"] == figures["tasks, kills_child"] == {"interrupted": 1}


@pytest.mark.timeout(300)
def test_the_judge_finds_what_is_broken_in_the_product(tmp_path):
    plots = "alone", "rates", "order", "workflow", "webhook", "unique", "parent"
    plan = Plan(1, seed=1, stories=35, servers=1, patience=20, kinds=["freeze"], plots=plots)
    found = "\n".join(judge.violations(run(tmp_path, None, plan, imports=["tests.apps.sabotage"])))
    complaints = [
        *("The limit of 1 on 'alone", "The rate 'vendor'", "out of order", "ran again"),
        *("never came", "unfinished together", "The innocent task"),
    ]
    assert [complaint for complaint in complaints if complaint not in found] == []


def entry(event, id=None, at=0, **fields):
    return {"event": event, "id": id, "at": at, **fields}


def request(id, at=0, number=None, **facts):
    number = number or id
    return [
        entry("sent", at=at, number=number, **{"fate": "succeed", **facts}),
        entry("accepted", id, at, number=number),
    ]


def note(event, id, at, attempt=1, **fields):
    return entry(event, id, at, attempt=attempt, run=f"{id}{attempt}", **fields)


def work(id, since, until, attempt=1, end="returned", **facts):
    """A run that says ten times a second that it is at work."""
    facts = {"number": None, "type": "any", "worker": attempt, **facts}
    ticks = range(round(since * 10) + 1, round(until * 10))
    return [
        note("started", id, since, attempt, **facts),
        *(note("working", id, tick / 10, attempt) for tick in ticks),
        note(end, id, until, attempt, result=[attempt, 7] if end == "returned" else None),
    ]


def record(id, *history, outcome=None, **fields):
    attempts = len(history) + 1
    fields = {"name": "any", "error": None, "interruptions": history.count("interrupted"), **fields}
    outcome = outcome or ["succeeded", [attempts, 7], None]
    numbered = {str(n): one for n, one in enumerate(history, 1)}
    return entry("record", id, attempts=attempts, history=numbered, outcome=outcome, **fields)


def task(id, since=1, until=2, sent=(), **facts):
    return [*request(id, **dict(sent)), *work(id, since, until, **facts), record(id)]


def job_run(id, due):
    return [*work(id, due, due, type="each_second", due=due), record(id)]


def fault(kind, began, at, worker=None):
    return entry("fault", at=at, kind=kind, began=began, worker=worker)


def webhook(delivery="first", result=(3, 7)):
    return entry("webhook", "a", delivery=delivery, outcome=["succeeded", list(result), None])


# Task "a" is retried, then interrupted, and then succeeds.
HONEST = [
    *request("a", expect=7, webhook=True),
    *work("a", 1, 2, end="raised", number="a"),
    *work("a", 3, 9, attempt=2),  # a frozen process woke up, too late
    *work("a", 5, 6, attempt=3),
    note("step", "a", 5.1, 3, name="pay"),
    note("stored", "a", 5.2, 3, name="pay", value=1),
    note("step", "a", 8, 2, name="pay"),
    entry("seen", "a", outcome=["succeeded", [3, 7], None]),
    webhook(),
    webhook(),
    record("a", "failed", "interrupted"),
    *job_run("r0", 100),
    *job_run("r1", 101),
    *job_run("r2", 102),
    entry("calm", at=102.5),
]
CRASHED, STALE = ["failed", None, "interrupted"], ["canceled", None, "stale"]
ONE, LINE = {"places": {"gpu": 1}}, {"order": "line"}


def without(**fields):
    return [e for e in HONEST if not fields.items() <= e.items()]


def having(*entries):
    flat = (e for some in entries for e in (some if isinstance(some, list) else [some]))
    return [*HONEST, *flat]


def ending(*outcome):
    rest = [e for e in without(event="seen") if e["event"] != "webhook"]
    return [*rest, record("a", "failed", "interrupted", outcome=outcome)]


def taken_over(until, *faults):
    """The first attempt at a limited task works on while the second does."""
    runs = work("b", 1, until, end="working", **ONE) + work("b", 5, 20, attempt=2, **ONE)
    return having(request("b"), runs, record("b", "interrupted"), *faults)


def cut_off(times, *more):
    runs = [e for n in range(1, times + 1) for e in work("b", 10 * n, 10 * n, n, "working")]
    last = record("b", *["interrupted"] * (times - 1), outcome=CRASHED, interruptions=times)
    return having(request("b"), runs, last, *more)


def burst(*times):
    return [e for at in times for e in task(f"m{at}", at, at, number=f"m{at}", rates={"api": 2})]


KILLS = [fault("kill", 0, 0, worker) for worker in (1, 2, 3)]
CUT_OFF_BESIDE_IT = [
    *request("c"),
    *work("c", 31, 31, end="working", worker=3),
    *work("c", 40, 41, attempt=2, worker=4),
    record("c", "interrupted"),
]
EXCUSED = {
    "nothing wrong": HONEST,
    "one after the other": having(task("b", 1, 2, **ONE), task("c", 2, 3, **ONE)),
    "frozen": taken_over(6 + LEASE, fault("freeze", 2, 6, worker=1)),
    "killed three times with no other suspect": cut_off(3, KILLS),
    "the other had ended by the kill": cut_off(3, KILLS, task("c", 31, 32, worker=3)),
    "ten tries": cut_off(10),
    "a parent of that": cut_off(
        10, work("b", 0, 0, 0, number="p.0"), request("p"), record("p", outcome=CRASHED)
    ),
    "claimed in time and begun late": having(burst(5, 5.1, 5.2)),
    "a period cut short by the clock": having(burst(0.1, 0.2, 0.3), fault("clock jump", 0.25, 3)),
    "stale": having(request("b", start_within=1), record("b", outcome=STALE)),
    "no database": having(entry("unstarted", worker=7, output="longtasks.errors.Unavailable")),
}


@pytest.mark.parametrize("journal", EXCUSED.values(), ids=EXCUSED)
def test_the_judge_accepts_what_the_promises_allow(journal):
    assert judge.violations(journal) == []


@pytest.mark.parametrize(
    ("doctored", "complaint"),
    [
        ([], "No task was accepted"),
        (having(request("b")[0]), "Request b was never accepted"),
        (without(event="record", id="a"), "Task a never ended"),
        (without(event="record", id="r1"), "Task r1 never ended"),
        (having(work("b", 1, 2, number="a")), "more than one task"),
        (having(entry("seen", "a", outcome=["succeeded", [2, 7], None])), "two outcomes"),
        (ending("succeeded", [2, 7], None), "did not earn"),
        (ending("failed", None, "asked"), "did not earn"),
        (without(event="returned", attempt=3), "did not earn"),
        (having(task("b", sent={"expect": 8})), "wrong result"),
        (ending("failed", None, "exception"), "innocent task a"),
        (cut_off(2, KILLS), "innocent task b"),
        (cut_off(9), "innocent task b"),
        (cut_off(3, KILLS, entry("crash", pid=3)), "innocent task b"),
        (cut_off(3, KILLS, CUT_OFF_BESIDE_IT), "innocent task b"),
        (having(task("b", sent={"fate": "crash"})), "culprit b was not failed"),
        (ending("canceled", None, "canceled"), "nobody asked"),
        (ending(*STALE), "as stale, which it was not"),
        (having(work("a", 7, 8, attempt=3)), "twice as one attempt"),
        (without(event="raised"), "started again after attempt 1"),
        (having(record("a", "failed", "succeeded")), "started again after attempt 2"),
        (having(record("a", "failed", "interrupted", interruptions=0)), "left uncounted"),
        (having(note("step", "a", 5.3, 3, name="pay")), "ran again after it was stored"),
        (having(note("stored", "a", 9, 2, name="pay", value=2)), "has two results"),
        (having(task("b", 1, 2, **ONE), task("c", 1.9, 3, **ONE)), "limit of 1 on 'gpu'"),
        (taken_over(6, fault("partition", 2, 6, worker=1)), "limit of 1"),
        (taken_over(6, fault("freeze", 2, 6, worker=9)), "limit of 1"),
        (taken_over(7 + LEASE, fault("freeze", 2, 6, worker=1)), "limit of 1"),
        (having(burst(0.1, 0.2, 0.9)), "rate 'api'"),
        (having(task("b", 3, 4, LINE), task("c", 1, 2, LINE)), "c began out of order"),
        (
            having(task("b", 1, 2, LINE), task("c", 3, 4, LINE | {"start_within": 1})),
            "after it had gone stale",
        ),
        (having(task("b"), request("b", 1.5, "again", debounce="k")), "no run after it"),
        (having(*(task(id, sent={"unique": "k"}) for id in "bc")), "unfinished together"),
        (having(task("b", sent={"digest": "x"})), "lost or wrong"),
        (
            having(task("b", sent={"digest": "x"}), entry("downloaded", "b", digest="y")),
            "lost or wrong",
        ),
        (without(event="webhook"), "never came"),
        (having(webhook(result=[2, 7])), "two outcomes"),
        (having(webhook("second")), "under two ids"),
        (having(job_run("again", 101)), "more than one run"),
        (having(job_run("between", 101.5)), "less than a second apart"),
        (without(id="r1"), "between 100 and 102 have no run"),
        (without(id="r2"), "last due times have no run"),
        (having(entry("refused", path="/tasks/a", status=500, answer="")), "answered 500"),
        (having(entry("died", worker=7, output="")), "ended by itself"),
        (having(entry("unstarted", worker=7, output="KeyError")), "ended by itself"),
        (having(entry("hung", worker=7, output="")), "hung"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_judge_finds_what_was_doctored(doctored, complaint):
    assert complaint in "\n".join(judge.violations(doctored))
