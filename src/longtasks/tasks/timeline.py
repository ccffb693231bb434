"""A task's steps as pages, for admins."""

import re
from typing import Literal

from pydantic import BaseModel, Field

from ..errors import InvalidInput, show
from ..model.names import check_step_name
from ..model.steps import Step
from ..model.views import Page
from ..store import timeline
from . import operations
from .operations import MAX_PAGE
from .service import Service


class StepQuery(BaseModel):
    order: Literal["oldest", "newest"] = Field(default="oldest", description="Which come first.")
    from_step: str | None = Field(
        default=None, description="Only the steps that a retry from this one would forget."
    )
    cursor: str | None = None
    limit: int = Field(default=MAX_PAGE, ge=1, le=MAX_PAGE)


class ListedStep(Step):
    number: int = Field(description="Rises in the order in which steps were first reached.")
    task_status: str | None = Field(description="The child's status, while it is stored.")


class StepPage(Page[ListedStep]):
    total: int = Field(description="The steps on all pages.")


async def page(service: Service, task_id: str, query: StepQuery) -> StepPage:
    if query.cursor and not re.fullmatch("[0-9]{1,9}", query.cursor):
        raise operations.bad_cursor(query.cursor)
    finished = (await operations.get(service, task_id)).finished
    first = 0 if query.from_step is None else await _number_of(service, task_id, query.from_step)
    cursor, limit = int(query.cursor) if query.cursor else None, query.limit
    rows, total, children = await service.read(
        timeline.page, task_id, first, cursor, limit + 1, query.order == "newest"
    )
    items = [
        ListedStep(
            **dict(Step.of(row, task_finished=finished)),
            number=row.number,
            task_status=children.get(row.child or ""),
        )
        for row in rows[:limit]
    ]
    following = str(items[-1].number) if len(rows) > limit else None
    return StepPage(items=items, next=following, total=total)


async def _number_of(service: Service, task_id: str, name: str) -> int:
    check_step_name(name)
    if (number := await service.read(timeline.first_named, task_id, name)) is None:
        raise InvalidInput(f"from_step: the task has no step {show(name)}. Use a listed `name`.")
    return number
