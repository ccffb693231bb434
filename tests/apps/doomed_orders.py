"""examples/orders, killed once a provider has acted and before the task has heard of it."""

import os
import signal
from pathlib import Path

import providers
from orders import app

__all__ = ["app"]
record = providers._record


def record_and_die(kind, *rest):
    made = record(kind, *rest)
    if (order := Path(f"die-after-{kind}")).exists():
        order.unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    return made


providers._record = record_and_die
