"""Real servers and workers, each in a process of its own."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import httpx

from .postgres import free_port
from .waiting import until

ROOT = Path(__file__).parents[2]
ADMIN_TOKEN = "admin-token-for-tests"
ADMIN = {"Authorization": f"Bearer {ADMIN_TOKEN}"}


class Process:
    def __init__(self, command, folder, env, log, port=None):
        self._log = log
        with log.open("wb") as output:
            self.popen = subprocess.Popen(
                command, cwd=folder, env=env, stdout=output, stderr=output, start_new_session=True
            )
        self.pid, self.port = self.popen.pid, port
        self.url = f"http://127.0.0.1:{port or 0}"
        self.http = httpx.Client(base_url=self.url, timeout=70, verify=False, trust_env=False)

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def ready(self, path="/ops/health"):
        """Waits until a server answers, or a worker says that it is ready."""

        def check():
            assert self.popen.poll() is None, self.output
            if not self.port:
                return "is ready" in self.output
            with contextlib.suppress(httpx.TransportError):
                return self.http.get(path).status_code == 200

        until(check)
        return self

    def signal(self, number):
        self.popen.send_signal(number)

    def wait(self, limit=45):
        return self.popen.wait(limit)

    def kill(self):
        """`kill -9` of this process alone."""
        self.popen.kill()
        self.wait()

    def terminate(self):
        self.popen.terminate()
        return self.wait()

    def close(self):
        self.http.close()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()


class Launcher:
    """Starts processes on one database and in one folder. Keywords are longtasks settings."""

    def __init__(self, folder, database_url):
        self.folder, self.database_url = folder, database_url
        self.started = []

    def environment(self, env=None, **settings):
        settings = {"database_url": self.database_url, "admin_token": ADMIN_TOKEN, **settings}
        variables = {f"LONGTASKS_{name.upper()}": str(value) for name, value in settings.items()}
        return {**os.environ, "PYTHONPATH": str(ROOT), **variables, **(env or {})}

    def python(self, *args, port=None, env=None, **settings):
        log = self.folder / f"process-{len(self.started)}.log"
        command = [sys.executable, *map(str, args)]
        process = Process(command, self.folder, self.environment(env, **settings), log, port)
        self.started.append(process)
        return process

    def serve(self, app, *args, port=None, **settings):
        port = port or free_port()
        command = ["-m", "longtasks", "serve", app, "--port", port, *args]
        return self.python(*command, port=port, **settings).ready()

    def uvicorn(self, app, *args, port=None, health="/ops/health", **settings):
        port = port or free_port()
        command = ["-m", "uvicorn", app, "--port", port, *args]
        return self.python(*command, port=port, **settings).ready(health)

    def worker(self, app, *args, **settings):
        return self.python("-m", "longtasks", "worker", app, *args, **settings).ready()

    def run(self, *args, env=None, **settings):
        """Runs a `longtasks` command to its end."""
        return subprocess.run(
            [sys.executable, "-m", "longtasks", *map(str, args)],
            cwd=self.folder,
            env=self.environment(env, **settings),
            capture_output=True,
            text=True,
            timeout=90,
        )

    def close(self):
        for process in self.started:
            process.close()
            print(f"--- {process.popen.args}\n{process.output[-4000:]}")  # shown on failure
