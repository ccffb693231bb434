"""The running task's id on log records."""

import logging

from .tasks.attempt_state import current


def add_task_id(record: logging.LogRecord) -> bool:
    """A logging filter that sets `record.task_id`: the running task's id, or None."""
    state = current.get(None)
    record.__dict__.setdefault("task_id", state.claim.id if state else None)
    return True
