import pytest

from benchmarks.chaos import judge
from benchmarks.chaos.__main__ import chaos
from benchmarks.chaos.run import SHORT


@pytest.mark.timeout(400)
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_nothing_is_lost_or_doubled_while_processes_and_the_database_fail(
    database, request, tmp_path
):
    cluster = request.getfixturevalue("own_cluster") if database == "postgres" else None
    entries = chaos(tmp_path, cluster, SHORT, seed=1)
    assert judge.violations(entries) == []
    figures = judge.figures(entries)
    assert figures["tasks accepted"] == SHORT.tasks
    assert sum(figures["faults"].values()) == SHORT.faults + (SHORT.outages if cluster else 0)
    assert figures["retries"] > 0


def entry(event, id=None, **fields):
    return {"event": event, "id": id, **fields}


def job_run(id, due):
    return [
        entry("started", id, attempt=1, due=due),
        entry("returned", id, attempt=1),
        entry("seen", id, outcome=["succeeded", 1, None]),
        entry("record", id, interruptions=0, attempts={}),
    ]


def record(interruptions=1, first="failed", second="interrupted"):
    attempts = {"1": first, "2": second, "3": "succeeded"}
    return entry("record", "a", interruptions=interruptions, attempts=attempts)


# Task "a" is retried, then interrupted, and then succeeds.
HONEST = [
    entry("sent", number=0),
    entry("accepted", "a", number=0),
    entry("started", "a", attempt=1, number=0),
    entry("raised", "a", attempt=1),
    entry("started", "a", attempt=2, number=0),
    entry("started", "a", attempt=3, number=0),
    entry("returned", "a", attempt=3),
    entry("returned", "a", attempt=2),  # a frozen process woke up, too late
    entry("seen", "a", outcome=["succeeded", 3, None]),
    record(),
    *job_run("r0", 100),
    *job_run("r1", 101),
    *job_run("r2", 102),
    entry("calm", at=102.5),
]


def without(**fields):
    return [e for e in HONEST if not fields.items() <= e.items()]


def having(*entries):
    return [*HONEST, *entries]


def ending(*outcome):
    return [*without(event="seen", id="a"), entry("seen", "a", outcome=outcome)]


def test_the_judge_accepts_an_honest_journal():
    assert judge.violations(HONEST) == []


@pytest.mark.parametrize(
    ("doctored", "complaint"),
    [
        ([], "No task was accepted"),
        (having(entry("sent", number=1)), "Request 1 was never accepted"),
        (without(event="record", id="a"), "Task a never ended"),
        (without(event="record", id="r1"), "Task r1 never ended"),
        (having(entry("started", "b", attempt=1, number=0)), "more than one task"),
        (having(entry("seen", "a", outcome=["succeeded", 2, None])), "two outcomes"),
        (ending("succeeded", 2, None), "did not earn"),
        (ending("failed", None, "interrupted"), "did not earn"),
        (ending("failed", None, "asked"), "did not earn"),
        (without(event="returned", attempt=3), "did not earn"),
        (having(entry("started", "a", attempt=3, number=0)), "twice as one attempt"),
        (without(event="raised"), "started again after attempt 1"),
        (having(record(second="succeeded")), "started again after attempt 2"),
        (having(record(interruptions=0)), "left uncounted"),
        (having(*job_run("again", 101)), "more than one run"),
        (having(*job_run("between", 101.5)), "less than a second apart"),
        (without(id="r1"), "between 100 and 102 have no run"),
        (without(id="r2"), "last due times have no run"),
        (having(entry("refused", path="/tasks/a", status=500, answer="")), "answered 500"),
        (having(entry("died", victim=7, output="")), "ended by itself"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_judge_finds_what_was_doctored(doctored, complaint):
    assert complaint in "\n".join(judge.violations(doctored))
