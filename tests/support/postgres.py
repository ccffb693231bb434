"""A throwaway PostgreSQL cluster on loopback."""

import contextlib
import glob
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import sqlalchemy

from .waiting import until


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


def pgbouncer():
    return shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")


@contextlib.contextmanager
def pooled(database_url):
    """The URL of the same database behind PgBouncer, in transaction mode."""
    url, port = sqlalchemy.make_url(database_url), free_port()
    password = f"password={url.password}" if url.password else ""
    config = (
        f"[databases]\n* = host={url.host} port={url.port or 5432} user={url.username} {password}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
    )

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with tempfile.NamedTemporaryFile("w") as file:
        file.write(config), file.flush(), os.chmod(file.name, 0o644)
        with subprocess.Popen([pgbouncer(), "-q", file.name], **as_unprivileged()) as bouncer:
            try:
                until(listens)
                yield url.set(host="127.0.0.1", port=port).render_as_string(False)
            finally:
                bouncer.kill()


class Cluster:
    def __init__(self, *, fsync=False):
        self.folder = Path(tempfile.mkdtemp(prefix="longtasks-pg-"))
        self.port = free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self._options = f"-p {self.port} -h 127.0.0.1 -c fsync={'on' if fsync else 'off'}"
        # Named as Cloud SQL names its sockets' folders.
        self.sockets = self.folder / "project:region:name"
        self.sockets.mkdir()
        self.sockets.chmod(0o777)
        self._options += f" -k {self.sockets} -c max_prepared_transactions=2"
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
