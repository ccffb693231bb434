import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from typer.testing import CliRunner

from longtasks import cli

from ..conftest import missing, sqlite_only
from ..support.processes import ADMIN, ROOT


@sqlite_only
def test_the_three_ways_in_the_readme(launch, monkeypatch, request):
    if not shutil.which("curl"):
        missing("The README's HTTP calls need curl.")
    shutil.copytree(ROOT / "examples/admin_at_run_time", ".", dirs_exist_ok=True)
    _, commands, calls = re.findall(r"```sh\n(.*?)```", Path("README.md").read_text(), re.S)
    server = launch.serve("reports")

    script = launch.python("manage.py")
    assert script.wait() == 0
    for line in "Edited: Every 2 days", "Sales in the north up to ", "History: succeeded":
        assert line in script.output

    monkeypatch.syspath_prepend(Path.cwd())  # the commands share the server's ./longtasks.db
    request.addfinalizer(lambda: sys.modules.pop("reports", None))
    for command in commands.splitlines():
        result = CliRunner().invoke(cli.app, shlex.split(command)[1:], catch_exceptions=False)
        assert result.exit_code == 0, result.output
    assert server.http.get("/tasks?job=south", headers=ADMIN).json()["items"]

    environment = launch.environment({"URL": server.url, "no_proxy": "*"})
    output = subprocess.check_output(["bash", "-ec", calls], env=environment, timeout=90)
    *_, paused, resumed, task, runs = map(json.loads, output.strip().splitlines())
    assert (paused["paused"], resumed["paused"], resumed["cron"]) == (True, False, "@daily")
    assert task["result"].startswith("Sales in the south")
    assert runs["items"][0]["task_id"] == task["id"]
    assert server.http.get("/jobs", headers=ADMIN).json()["items"] == []
