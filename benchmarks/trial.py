"""One run of one scenario, in a process, a folder and a database of its own."""

import contextlib
import importlib
import json
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import uvloop

from tests.support.postgres import free_port
from tests.support.processes import ROOT, Launcher

FIGURES = "figures.json"


class Failed(Exception):
    """The run broke, or the work was not really done."""


def require(condition, problem):
    if not condition:
        raise Failed(problem)


class Trial:
    """What a scenario is given."""

    def __init__(self, quick):
        self.quick = quick
        self.url = os.environ["BENCHMARK_URL"]
        self.launcher = Launcher(Path.cwd(), self.url)
        name = os.environ["BENCHMARK_CONTENDER"]
        self.contender = importlib.import_module(f"benchmarks.contenders.{name}")

    def size(self, full, quick=None):
        return (quick or full // 20) if self.quick else full

    def worker(self, **settings):
        """Does not wait for it. Settings are those of longtasks, which the peers ignore."""
        return self.launcher.python(*self.contender.WORKER, **settings)

    def server(self, **settings):
        port = free_port()
        options = ["--loop", "uvloop", "--no-access-log", "--timeout-keep-alive", "600"]
        command = ["-m", "uvicorn", self.contender.APP, "--port", port, *options]
        return self.launcher.python(*command, port=port, **settings).ready()


def run(scenario, variant, databases, quick):
    """Returns each figure's values: one, or several if the scenario repeats itself."""
    with (
        tempfile.TemporaryDirectory(prefix="longtasks-benchmark-") as folder,
        databases.fresh(variant.database, folder) as url,
        Path(folder, "trial.log").open("w+", errors="replace") as log,
    ):
        environment = {k: v for k, v in os.environ.items() if not k.startswith("LONGTASKS_")} | {
            "PYTHONPATH": str(ROOT),
            "BENCHMARK_CONTENDER": variant.contender,
            "BENCHMARK_URL": url,
            "LONGTASKS_DATABASE_URL": url,
        }
        order = json.dumps([scenario, variant.options, quick])
        command = [sys.executable, "-m", __name__, order]
        trial = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        try:
            trial.wait()
        finally:
            trial.terminate()
            trial.wait()  # it ends its own processes first
        if trial.returncode:
            log.seek(0)
            raise Failed(log.read()[-6000:])
        return json.loads(Path(folder, FIGURES).read_text())


async def _main(scenario, options, quick):
    trial = Trial(quick)
    with contextlib.closing(trial.launcher):
        await trial.contender.connect(install=True)
        figures = await pkgutil.resolve_name(f"benchmarks.scenarios.{scenario}")(trial, **options)
    lists = {name: value if isinstance(value, list) else [value] for name, value in figures.items()}
    Path(FIGURES).write_text(json.dumps(lists))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Terminated."))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C, and passes it on once
    uvloop.run(_main(*json.loads(sys.argv[1])))
