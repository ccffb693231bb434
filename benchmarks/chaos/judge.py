"""Reads the journal of a chaos run. It knows nothing else, and asks the queue nothing.

It goes by the order of events, and by times that a slow machine can only make more innocent.
"""

import itertools
import math
import re
from collections import Counter, defaultdict

from .terms import LEASE, TICK

TRIES = 10  # crashes that a task gets when nothing points at it
STALL = TICK + LEASE / 10  # seconds between two notes of a run, past which it has stood still
CLOCK_LAG = 2  # seconds for which a worker may go by the database's earlier time
_NO_DATABASE = r"longtasks[\w.]+\.(Unavailable|Locked|Silent)(?!.*disk is full)"


def _grouped(entries, key):
    groups = defaultdict(list)
    for entry in entries:
        if entry.get(key) is not None:
            groups[entry[key]].append(entry)
    return groups


class Journal:
    def __init__(self, entries):
        self.events = events = _grouped(entries, "event")
        self.calm = min((entry["at"] for entry in events["calm"]), default=math.inf)
        self.faults = _grouped(events["fault"], "kind")
        self.records = {entry["id"]: entry for entry in events["record"]}
        self.starts = _grouped(events["started"], "id")
        self.notes = _grouped(entries, "run")
        self.accepted = {entry["number"]: entry for entry in events["accepted"]}
        self.sent = {entry["number"]: entry for entry in events["sent"]}
        # What was sent and accepted, in the order of sending.
        self.requests = [
            sent | {"id": self.accepted[number]["id"], "accepted": self.accepted[number]["at"]}
            for number, sent in self.sent.items()
            if number in self.accepted
        ]
        # The jobs go on firing while the run is wound up, so later due times need not end.
        self.owed = {request["id"] for request in self.requests}
        self.owed |= {e["id"] for e in events["started"] if e.get("due", 0) <= self.calm}

    def of_attempt(self, task_id, attempt):
        runs = (start["run"] for start in self.starts[task_id] if start["attempt"] == attempt)
        return [note for run in runs for note in self.notes[run]]

    def deciding(self, task_id):
        """The notes of the attempt that gave a task its outcome, if its code did."""
        record = self.records.get(task_id)
        by_code = record and record["outcome"][2] in (None, "asked")
        return self.of_attempt(task_id, record["attempts"]) if by_code else []

    def was_cut_off(self, start):
        history = self.records.get(start["id"], {}).get("history", {})
        return history.get(str(start["attempt"])) == "interrupted"

    def busy_until(self, task_id):
        """A time at which the task was certainly still unfinished."""
        return max((note["at"] for note in self.deciding(task_id)), default=-math.inf)

    def clock_jumped(self, since, until):
        jumps = self.faults["clock jump"]
        return any(jump["began"] < until and since < jump["at"] + CLOCK_LAG for jump in jumps)


def _every_task_ends(log):
    if not log.accepted:
        yield "No task was accepted."
    for number in log.sent.keys() - log.accepted.keys():
        yield f"Request {number} was never accepted."
    for task_id in log.owed - log.records.keys():
        yield f"Task {task_id} never ended."
    for number, entries in _grouped(
        log.events["started"] + log.events["accepted"], "number"
    ).items():
        if len(ids := {entry["id"] for entry in entries}) > 1:
            yield f"Request {number} became more than one task: {ids}."


def _one_true_outcome(log):
    mended = {request["id"] for request in log.requests if request["fate"] == "mend"}
    sightings = log.events["seen"] + log.events["webhook"] + log.events["record"]
    for task_id, entries in _grouped(sightings, "id").items():
        outcomes = [entry["outcome"] for entry in entries]
        outcomes = {str(o) for o in outcomes if task_id not in mended or o[0] != "failed"}
        if len(outcomes) > 1:
            yield f"Task {task_id} has two outcomes: {outcomes}."
    for task_id, record in log.records.items():
        status, result, code = record["outcome"]
        endings = [(note["event"], note.get("result")) for note in log.deciding(task_id)]
        earned = ("returned", result) if status == "succeeded" else ("raised", None)
        if code in (None, "asked") and earned not in endings:
            yield f"Task {task_id} did not earn its outcome: {record['outcome']}."


def _framed(log, task_id):
    """Whether our own faults have left the evidence on which the queue may fail a task.

    They have if they cut it off ten times; or three, the last two with no culprit at work on its
    worker and no task cut off there that had begun after it.
    """
    record, starts = log.records[task_id], log.starts[task_id]
    if record["outcome"][2] != "interrupted" or record["interruptions"] < 3:
        return False
    harmed = {fault["worker"] for kind in ("kill", "freeze") for fault in log.faults[kind]}
    harmed -= {crash["pid"] for crash in log.events["crash"]}
    last = [start for start in starts if start["attempt"] >= record["attempts"] - 1]
    newest = not any(
        other["worker"] == start["worker"] and other["at"] > start["at"] + TICK
        for start in last
        for other in log.events["started"]
        if log.was_cut_off(other)
    )
    # A task that is cut off while its child process loads has written nothing.
    witnessed = last or record["name"].endswith("in_process")
    pointed_at = witnessed and newest and all(start["worker"] in harmed for start in last)
    return record["interruptions"] >= TRIES or pointed_at


def _is_part(starts, parent):
    return any((start["number"] or "").startswith(f"{parent}.") for start in starts)


def _each_meets_its_fate(log):
    asked = {request["id"]: request for request in log.requests}
    canceled = {entry["number"] for entry in log.events["cancel"]}
    for task_id, record in log.records.items():
        (status, result, code), starts = record["outcome"], log.starts[task_id]
        request = asked.get(task_id, {"fate": "succeed"})
        number = request.get("number") or (starts and starts[0]["number"]) or ""
        if request["fate"] == "crash":
            if code != "interrupted":
                yield f"The culprit {task_id} was not failed for its crashes: {record['outcome']}."
        elif code == "stale":
            if starts or "start_within" not in request:
                yield f"Task {task_id} was canceled as stale, which it was not."
        elif status == "canceled":
            if number.partition(".")[0] not in canceled:
                yield f"Task {task_id} was canceled, though nobody asked for that."
        elif status == "failed":
            family = [id for id, others in log.starts.items() if _is_part(others, number)]
            framed = any(_framed(log, id) for id in [task_id, *family] if id in log.records)
            if (request["fate"], code) != ("fail", "asked") and not framed:
                yield f"The innocent task {task_id} ({record['name']}) failed: {record['error']}"
        elif "expect" in request and result[1] != request["expect"]:
            yield f"Task {task_id} has a wrong result: {result[1]}, not {request['expect']}."


def _no_start_without_cause(log):
    for task_id, record in log.records.items():
        starts = log.starts[task_id]
        attempts = [start["attempt"] for start in starts if not start.get("replays")]
        if len(set(attempts)) < len(attempts):
            yield f"Task {task_id} was started twice as one attempt: {attempts}."
        last = max((start["attempt"] for start in starts), default=0)
        earlier = {n: record["history"].get(str(n)) for n in range(1, last)}
        for number, outcome in earlier.items():
            events = [note["event"] for note in log.of_attempt(task_id, number)]
            causes = ["interrupted", "failed" if "raised" in events else "interrupted"]
            if outcome not in causes and (events or outcome != "refused"):
                yield f"Task {task_id} was started again after attempt {number} ({outcome})."
        if Counter(earlier.values())["interrupted"] > record["interruptions"]:
            yield f"Task {task_id} was started again with an interruption left uncounted."


def _stored_steps_stay_done(log):
    ran = _grouped(log.events["step"], "id")
    for task_id, entries in _grouped(log.events["stored"], "id").items():
        for name, stored in _grouped(entries, "name").items():
            if len({str(entry["value"]) for entry in stored}) > 1:
                yield f"Step {name!r} of task {task_id} has two results."
            # An earlier attempt may still be running, and cannot know what a later one has stored.
            if any(
                step["name"] == name and step["at"] > s["at"] and step["attempt"] >= s["attempt"]
                for step in ran[task_id]
                for s in stored
            ):
                yield f"Step {name!r} of task {task_id} ran again after it was stored."


def _stretches(log, start):
    """When a run was at work, less what no queue could have stopped.

    A process that stands still cannot stop its tasks. So a run that lost its task that way does not
    count from then until a lease after it woke.
    """
    times = [note["at"] for note in log.notes[start["run"]]]
    stalls = []
    if start not in log.deciding(start["id"]):
        stalls += [pair for pair in itertools.pairwise(times) if pair[1] - pair[0] > STALL]
        stalls += [
            (f["began"], f["at"]) for f in log.faults["freeze"] if f["worker"] == start["worker"]
        ]
    for since, until in itertools.pairwise(times):
        if not any(began < until and since < ended + LEASE for began, ended in stalls):
            yield since, until


def _limits_hold(log):
    changes = defaultdict(list)
    for start in log.events["started"]:
        for place in start.get("places", {}).items():
            for since, until in _stretches(log, start):
                changes[place] += [(since, 1, start["id"]), (until, -1, start["id"])]
    for (name, most), events in changes.items():
        running, told = Counter(), set()
        for at, change, task_id in sorted(events):
            running += {task_id: change}
            if running.total() > most and not told >= running.keys():
                told |= running.keys()
                yield f"The limit of {most} on {name!r} was exceeded at {at}: {dict(running)}."


def _rates_hold(log):
    """A task is claimed between its request and its first line, and only that much is known."""
    starts = defaultdict(list)
    for start in log.events["started"]:
        for rate in start.get("rates", {}).items():
            starts[rate].append((start["at"], log.sent[start["number"]]["at"]))
    for (name, most), times in starts.items():
        for since in sorted({sent for _, sent in times}):
            for count, at in enumerate(sorted(at for at, sent in times if sent >= since)):
                if at - since < count // most and not log.clock_jumped(since, at):
                    yield f"The rate {name!r} was exceeded: {count + 1} starts in {since}-{at}."
                    break


def _orders_hold(log):
    for line in _grouped(log.requests, "order").values():
        for earlier, later in itertools.combinations(line, 2):
            began = min((start["at"] for start in log.starts[later["id"]]), default=math.inf)
            if began < (free_at := log.busy_until(earlier["id"])):
                yield f"Task {later['id']} began out of order, before {earlier['id']} had ended."
            late = later["accepted"] + later.get("start_within", math.inf) < free_at
            if late and began < math.inf and not log.clock_jumped(later["at"], began):
                yield f"Task {later['id']} began after it had gone stale."


def _repeated_starts_are_served(log):
    for request in log.requests:
        if "debounce" in request and not any(
            start["at"] > request["at"] for start in log.starts[request["id"]]
        ):
            yield f"The debounced start {request['number']} has no run after it."
    for requests in _grouped(log.requests, "unique").values():
        firsts = {request["id"]: request["accepted"] for request in reversed(requests)}
        for twins in itertools.combinations(firsts, 2):
            if max(map(firsts.get, twins)) < min(map(log.busy_until, twins)):
                yield f"The unique tasks {twins} were unfinished together."


def _files_arrive(log):
    digests = {entry["id"]: entry["digest"] for entry in log.events["downloaded"]}
    for request in log.requests:
        made = "digest" in request and log.deciding(request["id"])
        if made and digests.get(request["id"]) != request["digest"]:
            yield f"The file of task {request['id']} is lost or wrong."


def _nothing_comes_twice(log):
    for job, starts in _grouped(log.events["started"], "type").items():
        for due, runs in _grouped(starts, "due").items():
            if len(ids := {start["id"] for start in runs}) > 1:
                yield f"Due time {due} of {job} has more than one run: {ids}."
    for task_id, entries in _grouped(log.events["webhook"], "id").items():
        if len({entry["delivery"] for entry in entries}) > 1:
            yield f"The webhook of task {task_id} came under two ids."


def still_to_come(log):
    """What is owed besides the tasks' endings. The run waits for it before it is judged."""
    delivered = {entry["id"] for entry in log.events["webhook"]}
    for request in log.requests:
        if "webhook" in request and request["id"] not in delivered:
            yield f"The webhook of task {request['id']} never came."
    times = sorted({e["due"] for e in log.events["started"] if e["type"] == "each_second"})
    times = [due for due in times if due <= log.calm]
    for earlier, later in itertools.pairwise(times):
        if later - earlier > 1.001:
            yield f"Due times between {earlier} and {later} have no run."
        elif later - earlier < 0.999:
            yield f"Due times {earlier} and {later} are less than a second apart."
    if not times or log.calm - times[-1] > 1.001:
        yield "The job's last due times have no run."


def _nothing_else_broke(log):
    for entry in log.events["refused"]:
        yield f"{entry['path']} answered {entry['status']}: {entry['answer']}"
    killed = {entry["pid"] for entry in log.events["crash"]}
    for entry in log.events["died"] + log.events["unstarted"]:
        # One that cannot reach its database at the start exits, for its supervisor to try again.
        cut_off = entry["event"] == "unstarted" and re.search(_NO_DATABASE, entry["output"])
        if entry["worker"] not in killed and not cut_off:
            yield f"Process {entry['worker']} ended by itself: {entry['output']}"
    for entry in log.events["hung"]:
        yield f"Process {entry['worker']} hung as it started or stopped: {entry['output']}"


RULES = (
    *(_every_task_ends, _one_true_outcome, _each_meets_its_fate, _no_start_without_cause),
    *(_stored_steps_stay_done, _limits_hold, _rates_hold, _orders_hold),
    *(_repeated_starts_are_served, _files_arrive, _nothing_comes_twice, still_to_come),
    _nothing_else_broke,
)


def violations(entries):
    log = Journal(entries)
    return [violation for rule in RULES for violation in rule(log)]


def figures(entries):
    """Counters, so that those of several rounds add up."""
    log = Journal(entries)
    found = defaultdict(Counter, faults=Counter(fault["kind"] for fault in log.events["fault"]))
    for record in log.records.values():
        found[f"tasks, {record['name']}"][record["outcome"][2] or "succeeded"] += 1
    culprits = {request["id"] for request in log.requests if request["fate"] == "crash"}
    found["in all"].update(
        {
            "faults": len(log.events["fault"]),
            "crashes by culprits": len(log.events["crash"]),
            "tasks": len(log.records),
            "interruptions": sum(record["interruptions"] for record in log.records.values()),
            "steps and checkpoints": len(log.events["step"]),
            "webhooks": len(log.events["webhook"]),
            "framed by our faults": sum(_framed(log, id) for id in log.records.keys() - culprits),
        }
    )
    return found
