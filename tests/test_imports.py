"""What does not need the server does not load it."""

import subprocess
import sys

import pytest

import longtasks

HEAVY = {"fastapi", "sqlalchemy", "apscheduler"}
HELP = "from longtasks.cli import app; app(['--help'], standalone_mode=False)"


@pytest.mark.parametrize("code", ["import longtasks.client", HELP])
def test_the_client_and_the_help_load_no_server(code):
    output = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    )
    loaded = set(output.decode().splitlines()[-1].split())
    assert "longtasks" in loaded
    assert not loaded & HEAVY


def test_every_public_name_is_there():
    assert [
        getattr(longtasks, name).__name__.rpartition(".")[2] for name in longtasks.__all__
    ] == longtasks.__all__


def test_declaring_tasks_loads_neither_the_routes_nor_the_worker():
    code = "import sys, longtasks; longtasks.LongTasks(); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "longtasks.app" in loaded
    assert not loaded & {"longtasks.api", "longtasks.worker", "apscheduler"}
