"""Durable background tasks and recurring jobs for FastAPI, with no broker."""

from . import testing
from .app import LongTasks
from .context import Context, Retry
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
from .files import File
from .handles import Handle, TaskType
from .jobs import Job, Run
from .limits import Limit, Rate
from .store.migrate import include_name
from .views import Page, Task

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
    "Stopped",
    "Task",
    "TaskCanceled",
    "TaskError",
    "TaskFailed",
    "TaskType",
    "TooLarge",
    "Unavailable",
    "include_name",
    "testing",
]
