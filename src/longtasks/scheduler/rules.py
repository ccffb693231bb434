"""What a job that has come due does: one pure function of the job, its open runs and the time."""

from typing import NamedTuple

from ..model.jobs import JobSpec
from ..store.runs import NewRun
from .triggers import Trigger

MOST_MISSED = 1000
TOO_LATE = 600  # seconds, for `missed="skip"`


class Plan(NamedTuple):
    runs: list[NewRun]
    next_run_at: float | None


def plan(
    spec: JobSpec, trigger: Trigger, due: float, now: float, started: int, waiting: int
) -> Plan:
    """`started` and `waiting` count the job's unfinished runs."""

    def run(at: float, reason: str | None = None, *, alone: bool = True) -> NewRun:
        return NewRun(spec.name, at, spec.serial, alone, reason)

    if spec.count_from != "schedule":
        return Plan([run(due)], None)  # the end of this run sets the next time
    following = trigger.after(now)
    *missed, last = trigger.latest(due, now, MOST_MISSED if spec.missed == "all" else 2)
    if spec.missed == "all" and missed:
        room = MOST_MISSED - waiting
        return Plan([run(at) for at in [*missed, last][-room:]] if room > 0 else [], following)
    runs = [run(at, "missed") for at in missed] if spec.missed == "skip" else []
    if spec.missed == "skip" and now - last > TOO_LATE:
        reason = "missed"
    elif {"skip": started + waiting, "wait": waiting, "allow": waiting >= MOST_MISSED}[
        spec.overlap
    ]:
        reason = "overlap"
    else:
        reason = None
    return Plan([*runs, run(last, reason, alone=spec.overlap != "allow")], following)
