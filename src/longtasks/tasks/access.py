"""Who may see which tasks and files, once it is known who is calling."""

import contextlib
from typing import NamedTuple

from ..errors import NotFound, no_such_task, show
from ..model.names import is_id
from ..model.records import FileRow, TaskRow
from ..store import files
from . import operations
from .service import Service


class Caller(NamedTuple):
    """Someone who comes over HTTP, and is trusted less than the host's own code."""

    owner: str | None
    admin: bool

    @property
    def anonymous(self) -> bool:
        return not (self.owner or self.admin)

    def may_see(self, row: TaskRow) -> bool:
        return self.admin or row.owner in (None, self.owner)

    def may_list(self, owner: str | None) -> bool:
        return self.admin or owner in (None, "me", self.owner)


ANONYMOUS = Caller(None, False)


async def task(service: Service, caller: Caller, task_id: str) -> TaskRow:
    """Another owner's task is as unknown as one that does not exist."""
    row = await operations.get(service, task_id, whole=caller.admin)
    if not caller.may_see(row):
        raise no_such_task(task_id)
    return row


async def file(service: Service, row: TaskRow, file_id: str) -> FileRow:
    """The task's own file, a child's, or one of its owner's that it passes on as its result."""
    found = await service.read(files.get, file_id) if is_id(file_id) else None
    if found and found.task_id == row.id:
        return found
    if found and found.task_id:
        with contextlib.suppress(NotFound):
            holder = await operations.get(service, found.task_id)
            passed_on = file_id in (row.result or "") and holder.owner in (None, row.owner)
            if holder.parent == row.id or passed_on:
                return found
    raise NotFound(f"Task {row.id} has no file {show(file_id)}. Use a `url` from the task.")
