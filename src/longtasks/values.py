"""The plain records that pass between the store and everything above it."""

import os
import re
import struct
import threading
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
)

from .errors import InvalidInput, show
from .system import at_fork

Status = Literal["scheduled", "queued", "running", "succeeded", "failed", "canceled"]
UNFINISHED = ("scheduled", "queued", "running")
FINISHED = ("succeeded", "failed", "canceled")
WEBHOOK = "longtasks.webhook"

NAME = r"^\w[\w.:-]{0,99}$"
is_name = re.compile(NAME).fullmatch
is_id = re.compile("[0-9a-f]{32}").fullmatch


def _name(value: str) -> str:
    if not is_name(value):
        raise InvalidInput(
            f"{show(value)} is not a name. Use up to 100 letters, digits and the signs _ . : -"
        )
    return value


def _label(value: str) -> str:
    if "\0" in value:  # PostgreSQL cannot store it
        raise InvalidInput(f"{show(value)} holds a NUL character. Remove it.")
    return value


def origin_of(url: str) -> str:
    """The scheme, host and port of an HTTP URL, as browsers write them."""
    try:
        parts = urlsplit(url)
        default_port = {"http": 80, "https": 443}[parts.scheme]
        if parts.hostname and url.isprintable() and not set(url) & set("\\ "):
            host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
            port = "" if parts.port in (None, default_port) else f":{parts.port}"
            return f"{parts.scheme}://{host}{port}"
    except (ValueError, KeyError):
        pass
    raise InvalidInput(f"{show(url)} is not an HTTP URL. Write it like 'https://example.com'.")


Name = Annotated[str, AfterValidator(_name), Field(json_schema_extra={"pattern": NAME})]
Label = Annotated[str, StringConstraints(min_length=1, max_length=500), AfterValidator(_label)]
Priority = Annotated[int, Field(ge=-(2**31), lt=2**31)]
Retries = Annotated[int, Field(ge=0, lt=2**31)]


class _Ids:
    def __init__(self) -> None:
        self.reset()
        at_fork(before=lambda: None, in_child=self.reset)  # or both would make the same ids

    def reset(self) -> None:
        self._lock, self._last = threading.Lock(), 0
        self._random: list[int] = []

    def new(self, now: float) -> str:
        """48 bits of milliseconds and 6 of a counter, so that ids sort by age; 74 random bits."""
        tick = int(now * 1000) << 6
        with self._lock:
            if 0 <= self._last - tick < 10_000 << 6:  # further back, the clock was reset: follow it
                tick = self._last + 1
            self._last = tick
            if not self._random:  # in bulk, since each system call hands the GIL to another thread
                self._random = [
                    a << 10 | b >> 6 for a, b in struct.iter_unpack("<QH", os.urandom(2560))
                ]
            return (tick << 74 | self._random.pop()).to_bytes(16).hex()


new_id = _Ids().new


class TaskFilter(BaseModel):
    """Which tasks a list, or a retry or cancel of many, is about."""

    model_config = ConfigDict(extra="forbid")

    status: Annotated[
        list[Status], BeforeValidator(lambda s: [s] if isinstance(s, str) else s)
    ] = []
    name: Label | None = None
    job: Label | None = None
    parent: Label | None = None
    owner: Label | None = None
    queue: Label | None = None


@dataclass(slots=True)
class NewTask:
    id: str
    name: str
    args: str
    queue: str
    retention: float
    run_at: float = 0.0  # in the past: at once
    priority: int = 0
    resumes: bool = True
    owner: str | None = None
    title: str | None = None
    lane: str | None = None
    overrides: str | None = None
    trace: str | None = None
    webhook: str | None = None
    job: str | None = None
    scheduled_for: str | None = None
    parent: str | None = None
    hold: int = 0
    # The rest decides whether the task is created, and is not stored with it.
    parent_attempt: int = 0
    key: str | None = None
    quoted_key: str | None = None
    unique_key: str | None = None
    fingerprint: str = ""
    backlog: tuple[int, int] | None = None
    files: tuple[str, ...] = ()


class TaskRow(NamedTuple):
    """A task as it is read. `args`, `result`, `error` and `progress` are JSON text."""

    id: str
    name: str
    status: str
    title: str | None
    owner: str | None
    queue: str
    priority: int
    created_at: float
    run_at: float
    started_at: float | None = None
    finished_at: float | None = None
    expires_at: float | None = None
    job: str | None = None
    parent: str | None = None
    lane: str | None = None
    attempts: int = 0
    interruptions: int = 0
    cancel_requested: bool = False
    children: int = 0
    children_succeeded: int = 0
    children_failed: int = 0
    children_canceled: int = 0
    then_url: str | None = None
    error: str | None = None
    progress: str | None = None
    outputs: int | None = None
    result: str | None = None
    args: str | None = None

    @property
    def finished(self) -> bool:
        return self.finished_at is not None


class Claim(NamedTuple):
    """What a worker needs to run one attempt."""

    id: str
    name: str
    priority: int
    attempt: int
    failures: int
    crashes: int
    due_since: float
    owner: str | None
    lane: str | None
    overrides: str | None
    trace: str | None
    scheduled_for: str | None
    args: str
    saved: str | None
    outputs: int


class Report(NamedTuple):
    """What a running attempt has said since its last report."""

    progress: str | None
    log: str | None
    outputs: list[tuple[int, str]]
    state: str | None


class Ending(NamedTuple):
    """How an attempt ended. With `again_at`, the task runs again at that time."""

    task_id: str
    attempt: int
    outcome: str
    result: str | None = None
    error: str | None = None
    again_at: float | None = None
    report: Report | None = None
    logged: bool = False
    abandoned: bool = False
