"""Tasks as clients and admins see them."""

import re
from datetime import UTC, datetime
from typing import Any, Generic

from pydantic import BaseModel, Field
from pydantic_core import from_json, to_json
from typing_extensions import TypeVar

from .jsontext import clean, dump, shown
from .values import Status, TaskRow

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


class Children(BaseModel):
    total: int
    succeeded: int
    failed: int
    canceled: int


class Task(BaseModel, Generic[R]):
    """A task. The fields from `owner` on are shown to admins; lists omit `result` and `args`."""

    id: str
    name: str
    title: str | None
    status: Status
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
    owner: str | None = None
    job: str | None = None
    parent: str | None = None
    queue: str | None = None
    priority: int | None = None
    args: dict[str, Any] | None = None


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = Field(description="The `cursor` of the next page, or null on the last.")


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


def render(row: TaskRow, base: str = "", *, admin: bool = False, brief: bool = False) -> bytes:
    """The JSON of a `Task`. Large values are spliced in as stored, never parsed."""
    at = datetime.fromtimestamp
    error = from_json(row.error) if row.error else None
    if error and (brief or not admin):
        del error["detail"]
    view = {
        "id": row.id,
        "name": row.name,
        "title": row.title,
        "status": row.status,
        "error": error,
        "attempts": row.attempts,
        "interruptions": row.interruptions,
        "cancel_requested": bool(row.cancel_requested),
        "created_at": at(row.created_at, UTC),
        "run_at": at(row.run_at, UTC),
        "started_at": row.started_at and at(row.started_at, UTC),
        "finished_at": row.finished_at and at(row.finished_at, UTC),
        "expires_at": row.expires_at and at(row.expires_at, UTC),
        "url": f"{base}/tasks/{row.id}",
    }
    if row.children:
        view["children"] = {
            "total": row.children,
            "succeeded": row.children_succeeded,
            "failed": row.children_failed,
            "canceled": row.children_canceled,
        }
    tail = f',"progress":{row.progress or "null"}'
    if not brief:
        tail += f',"result":{with_base(row.result or "null", base)}'
    if admin:
        view.update(
            owner=row.owner, job=row.job, parent=row.parent, queue=row.queue, priority=row.priority
        )
        if row.args:
            tail += f',"args":{with_base(row.args, base)}'
    return b"%b%b}" % (to_json(view)[:-1], tail.encode())


def as_task(row: TaskRow) -> Task:
    return Task.model_validate_json(render(row, admin=True))
