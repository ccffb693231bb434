"""A task's steps and waits, as they are stored and as they are shown."""

import json
from datetime import datetime
from enum import StrEnum, auto
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from ..plumbing.durations import utc
from ..plumbing.jsontext import dump, shown
from .views import Error

MOST_STEPS, MOST_SIGNALS = 10_000, 1000
_WAITS_SHOWN = 100


class StepKind(StrEnum):
    FUNCTION = auto()
    TASK = auto()  # a child
    SLEEP = auto()
    SIGNAL = auto()
    QUESTION = auto()
    TASKS = auto()  # `ctx.wait`


class StepStatus(StrEnum):
    WAITING = auto()
    SUCCEEDED = auto()
    FAILED = auto()
    TIMED_OUT = auto()
    CANCELED = auto()  # by the task's own code, such as the loser of a race


class StepRow(NamedTuple):
    name: str
    occurrence: int  # how often its name has come before
    number: int  # the order in which steps were first reached
    kind: str
    status: str
    started_at: float
    finished_at: float | None = None
    until: float | None = None
    child: str | None = None
    again: bool = False  # it failed, or was canceled, with an attempt; so the next runs it again
    details: str | None = None  # JSON: a wait's prompt and schema, and why a value was refused
    value: str | None = None  # the result, or the error

    @property
    def key(self) -> tuple[str, int]:
        return self.name, self.occurrence

    @property
    def was_canceled(self) -> bool:
        """By the task's own code. A function that ended all the same has the time in `until`."""
        if self.status == StepStatus.CANCELED:
            return bool(self.finished_at)
        return self.kind == StepKind.FUNCTION and bool(self.until)

    @property
    def is_open(self) -> bool:
        return self.status == StepStatus.WAITING

    @property
    def is_done(self) -> bool:
        """Whether a replay only repeats how it ended."""
        return not (self.again or self.status in (StepStatus.WAITING, StepStatus.CANCELED))


def waits_text(rows: list[StepRow]) -> str:
    """The JSON of a task's `waits`. Questions come first, since a long list is cut."""
    rows = sorted(rows, key=lambda row: (row.kind != StepKind.QUESTION, row.number))
    waits = [
        {
            "kind": StepKind.TASKS if row.kind == StepKind.TASK else row.kind,
            "name": row.name,
            "until": row.until and utc(row.until),
            "prompt": None,
            "schema": None,
            **({"occurrence": row.occurrence} if row.occurrence else {}),
            **json.loads(row.details or "{}"),
        }
        for row in rows[:_WAITS_SHOWN]
    ]
    return dump(waits)


class Step(BaseModel):
    name: str
    occurrence: int = Field(description="How often its name had come before.")
    kind: str = Field(description=f"One of: {', '.join(StepKind)}.")
    status: str = Field(description=f"One of: {', '.join(StepStatus)}.")
    started_at: datetime
    finished_at: datetime | None
    until: datetime | None
    task_id: str | None = Field(description="The child that it started.")
    result: Any
    error: Error | None

    @classmethod
    def of(cls, row: StepRow, *, task_finished: bool) -> "Step":
        value, failed = json.loads(shown(row.value or "null")), row.status == StepStatus.FAILED
        status = StepStatus.CANCELED.value if row.is_open and task_finished else row.status
        ending = {"result": None if failed else value, "error": value if failed else None}
        return cls.model_validate(row._asdict() | ending | {"status": status, "task_id": row.child})
