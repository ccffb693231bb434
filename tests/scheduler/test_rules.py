"""The rules for `missed`, `overlap`, `count_from` and `serial`, as properties."""

import itertools

from hypothesis import given
from hypothesis import strategies as st

from longtasks.model.jobs import JobSpec
from longtasks.plumbing.bridge import run_blocking
from longtasks.scheduler.rules import plan
from longtasks.scheduler.triggers import Trigger

from .conftest import seeded

DUE = 1_800_000_000
missed = st.sampled_from(["once", "all", "skip"])
overlap = st.sampled_from(["skip", "wait", "allow"])
count_from = st.sampled_from(["schedule", "schedule", "finish", "success"])
every = st.sampled_from([1, 60, 3600])


def planned(late, started=0, waiting=0, **fields):
    spec = JobSpec(name="job", task="work", start_at="0s", **fields)
    return plan(spec, Trigger(spec, DUE), DUE, DUE + late, started, waiting)


@seeded(150)
@given(every, missed, st.floats(0, 3) | st.floats(0, 1500), st.booleans())
def test_what_is_made_of_missed_times(every, missed, intervals, serial):
    late = int(intervals * every)
    passed = range(DUE, DUE + late + 1, every)
    runs, following = planned(late, every=every, missed=missed, serial=serial)
    in_time = [at for at in passed[-2:] if DUE + late - at <= min(600, every - 1)]
    expected = {"once": passed[-1:], "all": passed[-1000:], "skip": in_time}[missed]
    assert [run.scheduled_for for run in runs if not run.reason] == list(expected)
    assert runs[-1].scheduled_for == passed[-1]  # run or skipped, it is in the history
    assert all(run.alone and run.serial == serial for run in runs)
    assert following == passed[-1] + every


@seeded(100)
@given(every, missed, overlap, st.integers(0, 3), st.integers(0, 3))
def test_what_is_made_of_a_time_beside_unfinished_runs(every, missed, overlap, started, waiting):
    (run,), _ = planned(0, started, waiting, every=every, missed=missed, overlap=overlap)
    skipped = (overlap == "skip" and started) or (overlap != "allow" and waiting)
    assert run.reason == ("overlap" if skipped else None)
    assert run.alone == (overlap != "allow")


@seeded(50)
@given(missed, overlap, st.integers(0, 1000), st.integers(0, 3000))
def test_no_more_than_a_thousand_runs_ever_wait(missed, overlap, waiting, late):
    runs, _ = planned(late, 1, waiting, every=1, missed=missed, overlap=overlap)
    assert waiting + sum(not run.reason for run in runs) <= 1000


@seeded(50)
@given(missed, overlap, st.sampled_from(["finish", "success"]), st.integers(0, 10**7))
def test_counting_from_a_run_ignores_missed_and_overlap(missed, overlap, count_from, late):
    fields = {"missed": missed, "overlap": overlap, "count_from": count_from}
    (run,), following = planned(late, 1, every=60, **fields)
    assert (run.scheduled_for, run.reason, run.alone, following) == (DUE, None, True, None)


jobs = st.fixed_dictionaries(
    {
        "every": st.sampled_from([2400, 3600]),
        "takes": st.sampled_from(["0s", "25m", "95m"]),
        "missed": missed,
        "overlap": overlap,
        "count_from": count_from,
        "serial": st.booleans(),
    }
)
steps = st.lists(st.sampled_from(["advance", "advance", "down", "run"]), min_size=2, max_size=4)


def test_the_rules_hold_through_the_store(site):
    examples = itertools.count()

    async def play(specs, steps):
        site.events.clear()
        example = next(examples)
        specs = {f"job{example}-{n}": spec for n, spec in enumerate(specs)}
        first = {name: (await site.save(name, **specs[name])).next_run_at for name in specs}
        manual = set()
        for step in [*steps, "advance"]:
            if step == "run":
                manual.add((await site.jobs.run(min(specs))).id)
            else:
                getattr(site, step)("110m")
        following = {name: (await site.jobs.pause(name), await site.runs(name)) for name in specs}
        site.advance("2d")

        for name, spec in specs.items():
            runs = await site.runs(name)
            started = [due for kind, label, due in site.events if (kind, label) == ("start", name)]
            assert sorted(started) == [r.scheduled_for for r in runs if r.status == "succeeded"]
            assert {run.status for run in runs} <= {"succeeded", "skipped"}
            assert len(runs) == len(following[name][1])
            if spec["overlap"] != "allow" or spec["count_from"] != "schedule":
                one_at_a_time({name})
            own = [run for run in runs if run.task_id not in manual]
            if spec["count_from"] != "schedule":
                for run, after in itertools.pairwise(own):
                    ended = (await site.tasks.handle(run.task_id).get()).finished_at
                    assert round((after.scheduled_for - ended).total_seconds()) == spec["every"]
            else:
                offsets = [(run.scheduled_for - first[name]).total_seconds() for run in own]
                places = [round(offset / spec["every"], 6) for offset in offsets]
                assert places == sorted(set(map(int, places))) != []
                if spec["missed"] == "all" or "down" not in steps:
                    assert places == list(range(len(places)))
            await site.jobs.delete(name)
        serial = one_at_a_time({name for name, spec in specs.items() if spec["serial"]})
        assert serial == sorted(serial) or "down" in steps

    def one_at_a_time(names):
        events = [event for event in site.events if event[1] in names]
        assert events[1::2] == [("end", *event[1:]) for event in events[::2]]
        return [due for _, _, due in events]

    @seeded(8)
    @given(st.lists(jobs, min_size=2, max_size=3), steps)
    def check(specs, steps):
        run_blocking(play(specs, steps))

    check()
