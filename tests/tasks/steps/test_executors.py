"""A whole workflow in each executor: under the test kit, and across real crashes."""

import re
from collections import Counter

import pytest

from longtasks import testing

from ...apps import flows
from ...apps.work import notes, release
from ...support.processes import ADMIN
from ...support.waiting import until

ADDRESS = {"city": "Brno", "day": "2027-02-01"}
everywhere = pytest.mark.parametrize("executor", flows.fulfil)


@everywhere
def test_a_workflow_goes_through_its_waits_and_does_each_thing_once(database_url, executor):
    with testing.isolated(flows.tasks, database_url=database_url) as kit:
        handle = flows.fulfil[executor].enqueue_sync(7)
        kit.advance("23h")
        (wait,) = handle.get_sync().waits
        assert (wait.kind, wait.name, wait.prompt) == ("question", "address", "Where to?")
        assert wait.schema["required"] == ["city", "day"]
        assert not flows.tasks._runtime.worker.attempts
        kit.send(handle, "review", True)  # before its wait
        kit.send(handle, "address", ADDRESS | {"city": "Atlantis"})
        assert handle.get_sync().waits[0].reason == "city: We do not ship there."
        kit.send(handle, "address", flows.Address(**ADDRESS))
        kit.advance("23h")
        task = handle.get_sync()
        assert (task.status, task.waits[0].kind, task.attempts) == ("waiting", "sleep", 1)
        kit.advance("1h")
        release("pack")
        kit.advance("2s")
        assert handle.result_sync() == [7, "tuple", "Brno", 1]
        task = handle.get_sync()
        assert (task.attempts, task.interruptions, task.waits) == (2, 0, None)
        assert [(s.name, s.kind, s.status) for s in kit.steps(handle)] == [
            ("charge", "function", "succeeded"),
            ("address", "question", "succeeded"),
            ("review", "signal", "succeeded"),
            ("cooling off", "sleep", "succeeded"),
            ("pack", "function", "succeeded"),
            ("ship", "task", "succeeded"),
        ]
    counts = {name: len(notes(name)) for name in ("charge", "pack", "ship", "refund")}
    assert counts == {"charge": 1, "pack": 2, "ship": 1, "refund": 0}


@pytest.mark.parametrize("executor", ["async", "thread", "process"])
def test_kills_cost_a_waiting_task_nothing_and_it_says_nothing_twice(launch, executor):
    server = launch.serve("tests.apps.flows")
    url = server.http.post(f"/tasks/{executor}", json={"order": 7}).json()["url"]
    for name, value in ("address", ADDRESS), ("review", True), ("cooling off", None):
        until(
            lambda s=server, n=name: s.http.get(url).json().get("waits", [{}])[0].get("name") == n
        )
        server.kill()
        server = launch.serve("tests.apps.flows")
        if value:
            server.http.post(f"{url}/signals/{name}", json=value, headers=ADMIN).raise_for_status()
    task = server.http.post(f"{url}/cancel").json()
    assert (task["status"], task["attempts"], task["interruptions"]) == ("canceled", 1, 0)
    assert re.findall(r'"value":"(\w+)"', server.http.get(f"{url}/events").text) == [
        "begun",
        "approved",
    ]
    (attempt,) = server.http.get(f"{url}/attempts", headers=ADMIN).json()["items"]
    assert (attempt["outcome"], attempt["log"]) == ("canceled", ["begun", "approved"])
    until(lambda: notes("refund"))
    names = Counter(t["name"] for t in server.http.get("/tasks", headers=ADMIN).json()["items"])
    assert (names, len(notes("charge"))) == ({executor: 1, "refund": 1}, 1)
