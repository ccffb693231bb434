"""Durable background tasks and recurring jobs for FastAPI, with no broker."""

import importlib
from typing import TYPE_CHECKING

from .errors import (
    BacklogFull,
    ConfigError,
    Conflict,
    InvalidInput,
    LongTasksError,
    NotFound,
    Stopped,
    TaskCanceled,
    TaskError,
    TaskFailed,
    TooLarge,
    Unavailable,
)

if TYPE_CHECKING:
    from . import testing
    from .app import LongTasks
    from .model.jobs import Job, Run
    from .model.limits import Limit, Rate
    from .model.steps import Step
    from .model.views import Page, Task, Wait
    from .store.engine.migrate import include_name
    from .tasks.argument import argument
    from .tasks.context import Context, Retry
    from .tasks.files import File
    from .tasks.handles import Handle, TaskType
else:
    # Imported at first use, so that `longtasks.client` and `longtasks --help` load no server.
    _HOMES = {
        "app": ["LongTasks"],
        "model.jobs": ["Job", "Run"],
        "model.limits": ["Limit", "Rate"],
        "model.views": ["Page", "Task", "Wait"],
        "model.steps": ["Step"],
        "store.engine.migrate": ["include_name"],
        "tasks.argument": ["argument"],
        "tasks.context": ["Context", "Retry"],
        "tasks.files": ["File"],
        "tasks.handles": ["Handle", "TaskType"],
    }

    def __getattr__(name: str) -> object:
        if name in ("testing", "telemetry"):
            return importlib.import_module(f".{name}", __name__)
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f".{home}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "BacklogFull",
    "ConfigError",
    "Conflict",
    "Context",
    "File",
    "Handle",
    "InvalidInput",
    "Job",
    "Limit",
    "LongTasks",
    "LongTasksError",
    "NotFound",
    "Page",
    "Rate",
    "Retry",
    "Run",
    "Step",
    "Stopped",
    "Task",
    "TaskCanceled",
    "TaskError",
    "TaskFailed",
    "TaskType",
    "TooLarge",
    "Unavailable",
    "Wait",
    "argument",
    "include_name",
    "testing",
]
