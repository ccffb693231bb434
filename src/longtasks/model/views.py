"""Tasks as clients and admins see them."""

import functools
import re
import time
from datetime import datetime
from typing import Any, Generic, Literal

from pydantic import BaseModel, Field
from pydantic_core import from_json
from typing_extensions import TypeVar

from ..plumbing.jsontext import clean, dump, shown
from .causes import cause_of
from .records import StatusName, TaskRow

T = TypeVar("T")
R = TypeVar("R", default=Any)

_FILE_URL = re.compile(r'(?<="url":")(?=/tasks/[0-9a-f]{32}/files/[0-9a-f]{32}")')


class Progress(BaseModel):
    done: int | float
    total: int | float | None
    percent: float | None
    message: str | None


class Error(BaseModel):
    code: str
    message: str
    detail: str | None = Field(default=None, description="For admins: the traceback.")


class LastError(BaseModel):
    code: str
    message: str = Field(description="For an exception, its own message.")
    cause: str = Field(description="Its group in /ops/errors.")


class Children(BaseModel):
    total: int
    succeeded: int
    failed: int
    canceled: int


class Wait(BaseModel, serialize_by_alias=True):
    """Something that a task is waiting for."""

    kind: Literal["sleep", "signal", "question", "tasks"]
    name: str
    until: datetime | None
    prompt: str | None
    json_schema: dict[str, Any] | None = Field(alias="schema", description="What to send.")
    occurrence: int = Field(default=0, description="How often its name has come before.")
    reason: str | None = Field(default=None, description="Why the last value was refused.")

    @property
    def schema(self) -> dict[str, Any] | None:  # type: ignore[override]
        return self.json_schema


class WhyQueued(BaseModel):
    reason: Literal["paused", "limit", "rate", "order", "no_worker", "busy"]
    message: str
    holder: Literal["task", "type", "queue", "job"] = Field(description="What `subject` names.")
    subject: str | None
    until: datetime | None = Field(default=None, description="When a rate next has room.")


class Task(BaseModel, Generic[R]):
    """A task. The fields from `owner` on are shown to admins; lists omit `result` and `args`."""

    id: str
    name: str
    title: str | None
    status: StatusName
    progress: Progress | None
    result: R | None = None
    error: Error | None
    attempts: int
    interruptions: int
    cancel_requested: bool
    created_at: datetime
    run_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    expires_at: datetime | None
    url: str
    children: Children | None = None
    waits: list[Wait] | None = None
    owner: str | None = None
    job: str | None = None
    parent: str | None = None
    queue: str | None = None
    priority: int | None = None
    args: dict[str, Any] | None = None
    last_error: LastError | None = Field(default=None, description="Also before a retry.")
    why_queued: WhyQueued | None = Field(default=None, description="Only when one task is read.")
    still_running: bool = Field(default=False, description="An ended attempt's code runs on.")


class Page(BaseModel, Generic[T]):
    """One page of a list."""

    items: list[T]
    next: str | None = Field(description="The `cursor` of the next page, or null on the last.")


class Searched(BaseModel):
    tasks: int = Field(description="How many were looked at for this page.")
    back_to: datetime | None = Field(description="Null once no older task is left.")


class TaskPage(Page[Task]):
    searched: Searched | None = Field(default=None, description="With `q` or `cause`.")


class AttemptView(BaseModel, title="Attempt"):
    number: int
    worker: str | None
    started_at: datetime | None
    finished_at: datetime | None
    outcome: str = Field(description="running, succeeded, failed, timeout, retry, canceled, …")
    error: Error | None
    traceback: str | None
    log: list[str]


def error_text(code: str, message: str, detail: str | None = None) -> str:
    detail = detail and clean(detail, 20_000)
    return dump({"code": clean(code, 100), "message": clean(message, 4000), "detail": detail})


def with_base(text: str, base: str) -> str:
    """Stored JSON as it is shown, with the URLs of its files under the router's prefix."""
    text = shown(text)
    return _FILE_URL.sub(lambda _: base, text) if base and "/files/" in text else text


@functools.lru_cache(maxsize=4096)
def _second(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second))


@functools.lru_cache(maxsize=4096)  # each poll of a task shows the same times again
def _time(moment: float | None) -> str:
    if moment is None:
        return "null"
    second = int(moment)
    if micro := min(round((moment - second) * 1e6), 999_999):
        return f'"{_second(second)}.{micro:06}Z"'
    return f'"{_second(second)}Z"'


def render(row: TaskRow, base: str = "", *, admin: bool = False, brief: bool = False) -> bytes:
    """The JSON of a `Task`, written by hand because every poll needs it.

    Large values are spliced in as stored. Ids, names, statuses and `base` need no escaping.
    """
    error = row.error or "null"
    if row.error and (brief or not admin):
        error = dump({key: text for key, text in from_json(error).items() if key != "detail"})
    text = (
        f'{{"id":"{row.id}","name":"{row.name}","title":{dump(row.title) if row.title else "null"},'
        f'"status":"{row.status}","progress":{row.progress or "null"},"error":{error},'
        f'"attempts":{row.attempts},"interruptions":{row.interruptions},'
        f'"cancel_requested":{"true" if row.cancel_requested else "false"},'
        f'"created_at":{_time(row.created_at)},"run_at":{_time(row.run_at)},'
        f'"started_at":{_time(row.started_at)},"finished_at":{_time(row.finished_at)},'
        f'"expires_at":{_time(row.expires_at)},"url":"{base}/tasks/{row.id}"'
    )
    if row.children:
        text += (
            f',"children":{{"total":{row.children},"succeeded":{row.children_succeeded},'
            f'"failed":{row.children_failed},"canceled":{row.children_canceled}}}'
        )
    if row.waits:
        text += f',"waits":{row.waits}'
    if admin:
        fields = ("owner", "job", "parent", "queue", "priority")
        text += f",{dump({field: getattr(row, field) for field in fields})[1:-1]}"
        if row.last_error:
            text += f',"last_error":{dump(cause_of(row.last_error)._asdict())}'
        if row.still_running:
            text += ',"still_running":true'
        if row.args:
            text += f',"args":{with_base(row.args, base)}'
    if brief:
        return f"{text}}}".encode()
    return f'{text},"result":{with_base(row.result or "null", base)}}}'.encode()


def render_in_parts(row: TaskRow, base: str, *, admin: bool) -> list[bytes | str]:
    """`render`, with no copy of the result."""
    rest = render(row._replace(result=None), base, admin=admin).removesuffix(b"null}")
    return [rest, with_base(row.result or "null", base), b"}"]


def as_task(row: TaskRow) -> Task:
    return Task.model_validate_json(render(row, admin=True))
