"""What is measured, for whom, and the targets."""

from typing import NamedTuple


class Variant(NamedTuple):
    contender: str
    database: str
    options: dict
    released: bool = False
    slow_disk: bool = False


class Target(NamedTuple):
    """A figure against a bound. With `against`, its ratio to the best of those variants' same
    figure; with `of`, its ratio to another figure of its own. With no bound it is only shown."""

    variant: str
    figure: str
    test: str
    bound: float | None
    against: tuple[str, ...] = ()
    of: str | None = None


class Measure(NamedTuple):
    scenario: str
    variants: dict[str, Variant]
    targets: list[Target]
    rounds: int = 1


def _ours(note="", databases=("sqlite", "postgres"), **options):
    return {
        f"longtasks:{database}{note}": Variant("longtasks", database, options)
        for database in databases
    }


def _released(note="", databases=("sqlite", "postgres"), **options):
    return {
        f"released:{database}{note}": Variant("longtasks", database, options, released=True)
        for database in databases
    }


def _with_released(*arguments, **options):
    return _ours(*arguments, **options) | _released(*arguments, **options)


def _no_worse(figure, test, *arguments):
    return [
        Target(ours, figure, test, 1, (released,))
        for ours, released in zip(_ours(*arguments), _released(*arguments), strict=True)
    ]


def _bare(note="", **options):
    return {f"fastapi{note}": Variant("fastapi", "sqlite", options)}


def _to_bare(note="", starts=None, polls=None):
    return [
        Target(variant, figure, ">=", bound, (f"fastapi{note}",))
        for variant in _ours(note)
        for figure, bound in [(STARTS, starts), (POLLS, polls)]
    ]


def _durable_peers(note="", huey=None, **options):
    return {
        f"huey{note}": Variant("huey", "sqlite", options | (huey or {})),
        f"pgqueuer{note}": Variant("pgqueuer", "postgres", options),
    }


def _to_durable_peers(figure, note=""):
    peers = zip(_ours(note), _durable_peers(note), strict=True)
    return [Target(ours, figure, ">=", None, (peer,)) for ours, peer in peers]


def _on_slow_disk(scenario, figures, huey=None, **options):
    note = ":simulated-1ms-sync"
    variants = _ours(note, **options) | _durable_peers(note, huey, **options)
    slowed = {label: variant._replace(slow_disk=True) for label, variant in variants.items()}
    return Measure(scenario, slowed, [t for f in figures for t in _to_durable_peers(f, note)])


def _workers():
    variants, targets = {}, []
    for count in 1, 2, 4:
        note = f":{count}-workers"
        variants |= _ours(note, workers=count)
        variants |= _durable_peers(note, {"count": 4000}, workers=count)
        targets += _to_durable_peers("tasks/s", note)
    return Measure("throughput:drain_together", variants, targets)


def _http_workers():
    variants, targets = {}, []
    for count in 1, 2, 4:
        note = f":{count}-workers"
        variants |= _ours(note, workers=count) | _bare(note, workers=count)
        targets += _to_bare(note)
    return Measure("web:start_and_poll", variants, targets)


def _snapshot():
    variants, targets, cost, normal = {}, [], "CPU for a task, µs", "with no snapshot, µs"
    for note, options in {
        ":backlog": {"count": 40_000, "burst": 1000},
        ":steady": {"count": 10_000, "burst": 20, "every": 0.01},
    }.items():
        variants |= _with_released(note, ["postgres"], **options)
        targets.append(Target(f"longtasks:postgres{note}", cost, "<=", 2, of=normal))
        targets.append(Target(f"released:postgres{note}", cost, "<=", None, of=normal))
        for figure in cost, normal:
            targets += _no_worse(figure, "<=", note, ["postgres"])
    return Measure("snapshot:cost", variants, targets)


def _peers(huey=None, **for_redis):
    return {
        **_durable_peers(huey=huey),
        "saq": Variant("saq", "redis", for_redis),
        "celery": Variant("celery", "redis", for_redis),
    }


def _on_both(figure, test, bound, note="", of=None):
    return [Target(variant, figure, test, bound, of=of) for variant in _ours(note)]


def _stored(status):
    targets = [
        Target(variant, f"{name}, {size}, ms", "<=", 1.25, of=f"{name}, empty beside {size}, ms")
        for variant in _ours()
        for size in ("100k", "1M")
        for name in ("start", "claim", "poll", "list", "list by status", "statistics")
    ]
    return Measure("crowded:stored", _ours(status=status), targets)


def _busy():
    variants, targets = {}, []
    one = (25, 10)
    loads = {
        "1-thread": ({"threads": 1}, one),
        "4-threads": ({"threads": 4}, (100, 40)),
        "32-threads": ({"threads": 32}, (500, 250)),
        "1-coroutine": ({"coroutines": 1}, one),
    }
    real = ("parse_csv", "render_templates", "validate_models")
    cases = [(work, *load) for work in ("arithmetic", *real) for load in loads.items()]
    cases += [("write_to_nowhere", name, loads[name]) for name in loads if "thread" in name]
    cases += [
        ("tiny_pieces", "1-coroutine", ({"coroutines": 1, "slice": 0}, one)),
        ("tiny_pieces", "50-coroutines", ({"coroutines": 50}, one)),
        ("arithmetic", "4-threads-and-1-coroutine", ({"threads": 4, "coroutines": 1}, (100, 40))),
    ]
    for work, name, (options, (start, poll)) in cases:
        note = f":{work}:{name}"
        variants |= _ours(note, work=work, **options)
        targets += _on_both("start, ms", "<=", start, note) + _on_both("poll, ms", "<=", poll, note)
        targets += _on_both("cancel, ms", "<=", 1000, note)
        targets += _on_both("speed, to alone", ">=", 0.8, note)
    return Measure("busy:beside", variants, targets)


def _held():
    variants, targets = {}, []
    for note, options in {
        ":limit": {"by": "limited"},
        ":limit-per-owner": {"by": "limited_per_owner", "keys": 10},
        ":rate": {"by": "rated"},
        ":rate-per-key": {"by": "rated_per_key", "keys": 1000},
        ":order": {"by": "ordered", "keys": 10},
    }.items():
        variants |= _ours(note, **options)
        targets += _on_both("tasks/s", ">=", 0.8, note, of="tasks/s, plain")
    return Measure("turns:held", variants, targets)


def _operators():
    routes = ["alerts", "errors", "history", "history of a type", "statistics", "workers"]
    routes += ["metrics", "tasks of a cause", "range of time"]
    routes += [f"search {how}" for how in ("that finds", "in vain", "of failures", "for an id")]
    targets = [target for name in routes for target in _on_both(f"{name}, ms", "<", 100)]
    for share, bound in ("p50", 2), ("p99", None):
        beside, alone = f"poll beside searches {share}, ms", f"poll {share}, ms"
        targets += _on_both(beside, "<=", bound, of=alone)
    return Measure("operators:routes", _ours(), targets)


SQLITE, POSTGRES = _ours()
PEERS = tuple(_peers())
STARTS, POLLS = "started and finished/s", "polls/s"
ONE, MANY, BATCHES = "1 caller, tasks/s", "64 callers, tasks/s", "batches, tasks/s"

MEASURES = {
    "drain": Measure(
        "throughput:drain",
        _with_released()
        | _peers({"count": 8000}, count=3000)
        | _with_released(":thread", ["sqlite"], task="in_thread")
        | _with_released(":process", ["sqlite"], task="in_process", count=3000),
        [
            Target(SQLITE, "tasks/s", ">=", 5, ("huey",)),
            Target(POSTGRES, "tasks/s", ">=", 1.7, ("pgqueuer",)),
            Target(f"{SQLITE}:thread", "tasks/s", ">", 1, ("huey",)),
            Target(f"{SQLITE}:process", "tasks/s", ">", 1, ("celery",)),
            *_no_worse("tasks/s", ">="),
            *_no_worse("tasks/s", ">=", ":thread", ["sqlite"]),
            *_no_worse("tasks/s", ">=", ":process", ["sqlite"]),
        ],
        rounds=3,
    ),
    "http": Measure(
        "web:start_and_poll",
        _ours() | _bare() | _released() | _peers(),
        [
            *_to_bare(starts=0.5, polls=0.85),
            *[Target(variant, STARTS, ">=", 1.5, PEERS) for variant in _ours()],
            *[Target(variant, POLLS, ">", 1, PEERS) for variant in _ours()],
            *_no_worse(STARTS, ">="),
            *_no_worse(POLLS, ">="),
        ],
        rounds=3,
    ),
    "enqueue": Measure(
        "throughput:enqueue",
        _with_released() | _peers(),
        [
            Target(SQLITE, ONE, ">=", 0.45, ("huey",)),
            Target(SQLITE, MANY, ">", 1, PEERS),
            Target(SQLITE, BATCHES, ">", 1, PEERS),
            Target(POSTGRES, BATCHES, ">=", 1, ("pgqueuer",)),
            *[target for figure in (ONE, MANY, BATCHES) for target in _no_worse(figure, ">=")],
        ],
        rounds=3,
    ),
    "pickup": Measure(
        "pickup:pickup",
        _with_released(":same-process", same_process=True) | _with_released() | _peers(),
        [
            *_on_both("p50, ms", "<=", 2, ":same-process"),
            Target(SQLITE, "p50, ms", "<=", 2),
            Target(POSTGRES, "p50, ms", "<=", 1, ("pgqueuer",)),
            *_no_worse("p50, ms", "<=", ":same-process"),
            *_no_worse("p50, ms", "<="),
        ],
        rounds=3,
    ),
    "snapshot": _snapshot(),
    "http-users": Measure(
        "web:start_and_poll",
        _with_released(users=100) | _bare(users=100),
        [*_to_bare(), *_no_worse(STARTS, ">="), *_no_worse(POLLS, ">=")],
    ),
    "workers": _workers(),
    "http-workers": _http_workers(),
    "slow-disk-drain": _on_slow_disk("throughput:drain", ["tasks/s"], {"count": 600}),
    "slow-disk-enqueue": _on_slow_disk("throughput:enqueue", [ONE, MANY, BATCHES]),
    "slow-disk-http": _on_slow_disk("web:start_and_poll", [STARTS]),
    "steps": Measure(
        "steps:speed",
        _ours() | {f"dbos:{name}": Variant("dbos", name, {}) for name in ("sqlite", "postgres")},
        [
            Target(f"longtasks:{name}", f"{shape}, steps/s", ">=", bound, (f"dbos:{name}",))
            for name in ("sqlite", "postgres")
            for shape, bound in [("1 task of 1,000", 5), ("100 tasks of 10", 25)]
        ],
        rounds=3,
    ),
    "growth": Measure(
        "steps:growth",
        _ours(),
        _on_both("10,000 steps, ms", "<=", 12, of="1,000 steps, ms")
        + _on_both("5,000 children, ms", "<=", 12, of="500 children, ms"),
    ),
    "signal": Measure(
        "waiting:signal",
        _ours(":same-process", same_process=True) | _ours(),
        _on_both("p50, ms", "<=", 20, ":same-process") + _on_both("p50, ms", "<=", 20),
    ),
    "waiting": Measure(
        "waiting:crowd",
        _ours(),
        _on_both("added memory, MB", "<", 10)
        + _on_both("signal p50, ms", "<=", 20)
        + _on_both("no-op task, µs", "<=", 1.25, of="no-op task, none waiting, µs")
        + _on_both("task of 10 steps, µs", "<=", 1.25, of="task of 10 steps, none waiting, µs"),
    ),
    "busy": _busy(),
    "operators": _operators(),
    "history": Measure(
        "operators:history_cost",
        _ours(),
        _on_both("tasks/s", ">=", 0.95, of="tasks/s, no history"),
    ),
    "streams": Measure(
        "streams:streams",
        _with_released(),
        _on_both("added memory, MB", "<", 100) + _on_both("p99, ms", "<", 250),
    ),
    "stored-finished": _stored("succeeded"),
    "stored-waiting": _stored("queued"),
    "newcomer": Measure("turns:newcomer", _ours(), _on_both("most starts before it", "<=", 4)),
    "owners": Measure("turns:owners", _ours(), _on_both("tasks/s", ">=", 0.8, of="tasks/s, plain")),
    "held": _held(),
    "idle": Measure(
        "footprint:idle",
        _ours(),
        _on_both("first start, MB", "<", 100)
        + _on_both("later start, MB", "<", 100)
        + [Target(SQLITE, "CPU, %", "<", 0.3), Target(POSTGRES, "CPU, %", "<", 2)],
    ),
    "delays": Measure(
        "timers:delays",
        _ours(),
        _on_both("delayed p99, ms", "<=", 10) + _on_both("retry p99, ms", "<=", 10),
    ),
    "jobs": Measure(
        "timers:jobs",
        _with_released(),
        _on_both("idle CPU, %", "<", 2) + _on_both("late p99, ms", "<=", 50),
    ),
    "recovery": Measure(
        "crashes:recovery",
        _ours(),
        [
            Target(SQLITE, "running again, s", "<=", 2),
            Target(POSTGRES, "running again, s", "<=", 20),
        ],
    ),
    "files": Measure("footprint:files", _ours(), []),
    "children": Measure(
        "crashes:children",
        _ours(),
        _on_both("created twice", "<=", 0) + _on_both("finished and run twice", "<=", 0),
    ),
    "soak": Measure(
        "soak:soak",
        _ours(),
        _on_both("tasks/s", ">=", 990)
        + [
            target
            for name in ("memory, MB", "open files", "database, MB", "WAL, MB")
            for target in _on_both(
                f"{name}, peak of the last third", "<=", 1.1, of=f"{name}, peak of the middle third"
            )
        ],
    ),
}
