"""Reads the journal of a chaos run. It knows nothing else, and asks the queue nothing."""

import itertools
from collections import Counter, defaultdict

CRASH_LIMIT = 3


class Journal:
    def __init__(self, entries):
        self.events = defaultdict(list)
        for entry in entries:
            self.events[entry["event"]].append(entry)
        self.calm = min((entry["at"] for entry in self.events["calm"]), default=float("inf"))
        self.records = {entry["id"]: entry for entry in self.events["record"]}
        self.starts = self.grouped("started", "id", lambda entry: entry["attempt"])
        self.outcomes = self.grouped("seen", "id", lambda entry: tuple(entry["outcome"]))
        self.raised = self.grouped("raised", "id", lambda entry: entry["attempt"])
        self.returned = self.grouped("returned", "id", lambda entry: entry["attempt"])
        # The job goes on firing while the run is wound up, so only these due times are judged.
        self.runs = self.grouped("started", "due", lambda entry: entry["id"])
        self.runs = {due: ids for due, ids in self.runs.items() if due <= self.calm}

    def grouped(self, event, key, value):
        groups = defaultdict(list)
        for entry in self.events[event]:
            if key in entry:
                groups[entry[key]].append(value(entry))
        return groups


def _every_task_ends(log):
    accepted = {entry["number"]: entry["id"] for entry in log.events["accepted"]}
    if not accepted:
        yield "No task was accepted."
    for number in {entry["number"] for entry in log.events["sent"]} - accepted.keys():
        yield f"Request {number} was never accepted."
    for task_id in {*accepted.values(), *itertools.chain(*log.runs.values())} - log.records.keys():
        yield f"Task {task_id} never ended."
    for number, ids in log.grouped("started", "number", lambda entry: entry["id"]).items():
        if number in accepted and set(ids) != {accepted[number]}:
            yield f"Request {number} became more than one task: {ids}, {accepted[number]}."


def _one_true_outcome(log):
    for task_id, outcomes in log.outcomes.items():
        if len(set(outcomes)) > 1:
            yield f"Task {task_id} has two outcomes: {set(outcomes)}."
    for task_id, record in log.records.items():
        status, result, code = log.outcomes[task_id][-1]
        last = max(log.starts[task_id], default=None)
        if status == "succeeded":
            earned = result == last and last in log.returned[task_id]
        elif code == "interrupted":
            earned = record["interruptions"] >= CRASH_LIMIT
        else:
            earned = code == "asked" and last in log.raised[task_id]
        if not earned:
            yield f"Task {task_id} did not earn its outcome: {status}, {result}, {code}."


def _no_start_without_cause(log):
    for task_id, record in log.records.items():
        starts = log.starts[task_id]
        if len(set(starts)) < len(starts):
            yield f"Task {task_id} was started twice as one attempt: {starts}."
        earlier = {n: record["attempts"].get(str(n)) for n in range(1, max(starts, default=0))}
        for number, outcome in earlier.items():
            retried = outcome == "failed" and number in log.raised[task_id]
            if outcome != "interrupted" and not retried:
                yield f"Task {task_id} was started again after attempt {number} ({outcome})."
        if Counter(earlier.values())["interrupted"] > record["interruptions"]:
            yield f"Task {task_id} was started again with an interruption left uncounted."


def _one_run_for_each_due_time(log):
    for due, ids in log.runs.items():
        if len(set(ids)) > 1:
            yield f"Due time {due} has more than one run: {set(ids)}."
    times = sorted(log.runs)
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
    for entry in log.events["died"]:
        yield f"Process {entry['victim']} ended by itself: {entry['output']}"


def violations(entries):
    log = Journal(entries)
    rules = (
        _every_task_ends,
        _one_true_outcome,
        _no_start_without_cause,
        _one_run_for_each_due_time,
        _nothing_else_broke,
    )
    return [violation for rule in rules for violation in rule(log)]


def figures(entries):
    log = Journal(entries)
    endings = Counter(seen[-1][2] or seen[-1][0] for seen in log.outcomes.values())
    harms = [entry["kind"] for entry in log.events["fault"]]
    harms += [f"database, {entry['mode']} stop" for entry in log.events["outage"]]
    earlier = [o for record in log.records.values() for o in [*record["attempts"].values()][:-1]]
    return {
        "seconds": round(entries[-1]["at"] - entries[0]["at"]),
        "faults": dict(sorted(Counter(harms).items())),
        "tasks accepted": len(log.events["accepted"]),
        "due times": len(log.runs),
        "starts": len(log.events["started"]),
        "retries": earlier.count("failed"),
        "interruptions": sum(record["interruptions"] for record in log.records.values()),
        "endings of tasks and runs": dict(endings.most_common()),
    }
