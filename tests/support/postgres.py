"""A throwaway PostgreSQL cluster on loopback."""

import glob
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def binaries():
    """The folder that has initdb, or None."""
    found = shutil.which("initdb") or max(
        glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None
    )
    return found and Path(found).resolve().parent


def as_unprivileged():
    """Keywords for `subprocess`: PostgreSQL and PgBouncer refuse to run as root."""
    return {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}


class Cluster:
    def __init__(self, *, fsync=False):
        self.folder = Path(tempfile.mkdtemp(prefix="longtasks-pg-"))
        self.port = free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self._options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync={'on' if fsync else 'off'}"
        if as_unprivileged():
            shutil.chown(self.folder, "nobody")
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()

    def _run(self, program, *args, check=True):
        command = [binaries() / program, "-D", self.folder / "data", *args]
        subprocess.run(command, check=check, stdout=subprocess.DEVNULL, **as_unprivileged())

    def start(self):
        self._run("pg_ctl", "start", "-w", "-l", self.folder / "log", "-o", self._options)

    def stop(self, mode="fast"):
        """`immediate` is a crash."""
        self._run("pg_ctl", "stop", "-w", "-m", mode)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if (self.folder / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "-w", "-m", "immediate", check=False)
        shutil.rmtree(self.folder)
