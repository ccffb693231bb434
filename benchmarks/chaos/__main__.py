"""Kills, freezes and restarts servers and their database under load, and judges the journal."""

import argparse
import contextlib
import io
import shutil
import sys
import tempfile
from pathlib import Path

from tests.support.postgres import Cluster
from tests.support.processes import Launcher

from .. import journal
from . import judge
from .run import FULL, SHORT, run


def chaos(folder, cluster, size, seed):
    """Returns the journal's entries. With no cluster, the database is SQLite."""
    launcher = Launcher(folder, cluster.url if cluster else f"sqlite:///{folder}/longtasks.db")
    with contextlib.chdir(folder):
        try:
            run(launcher, cluster, size, seed)
        finally:
            with contextlib.redirect_stdout(io.StringIO()):  # the logs stay in the folder
                launcher.close()
        return journal.read()


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos", description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgres"], default="sqlite")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--short", action="store_true", help="the size that the tests run")
    arguments = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="longtasks-chaos-"))
    print(f"The journal and the logs are in {folder}, and are kept if anything goes wrong.")
    postgres = arguments.database == "postgres"
    with Cluster(fsync=True) if postgres else contextlib.nullcontext() as cluster:
        entries = chaos(folder, cluster, SHORT if arguments.short else FULL, arguments.seed)
    violations = judge.violations(entries)
    for name, value in (judge.figures(entries) | {"violations": len(violations)}).items():
        print(f"{name}: {value}")
    if violations:
        sys.exit("\n".join(violations[:50]))
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
