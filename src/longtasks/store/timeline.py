"""Reading a task's steps a page at a time."""

from typing import NamedTuple

from sqlmodel import col, func, select

from ..model.steps import StepRow
from .engine.sql import columns, equal, is_in, param
from .engine.turn import Turn
from .tables import Steps, Tasks

_NUMBER = col(Steps.number)
_FIRST = select(func.min(Steps.number)).where(*equal(Steps, "task_id", "name"))
_WANTED = *equal(Steps, "task_id"), param("first") <= _NUMBER
_TOTAL = select(func.count(_NUMBER)).where(*_WANTED)
_SOME = select(*columns(Steps, StepRow)).where(*_WANTED).limit(param("limit"))
_LATER = _SOME.where(param("cursor") < _NUMBER).order_by(_NUMBER)
_EARLIER = _SOME.where(param("cursor") > _NUMBER).order_by(_NUMBER.desc())
_STATUSES = select(Tasks.id, Tasks.status).where(is_in(Tasks.id, "ids"))
_PAST_THE_LAST = 2**31 - 1


class Found(NamedTuple):
    rows: list[StepRow]
    total: int
    children: dict[str, str]  # the status of each that is still stored


async def first_named(turn: Turn, task_id: str, name: str) -> int | None:
    number: int | None = await turn.value(_FIRST, task_id=task_id, name=name)
    return number


async def page(
    turn: Turn, task_id: str, first: int, cursor: int | None, limit: int, newest_first: bool
) -> Found:
    """Of the steps from the number `first` on, those that come after `cursor` in that order."""
    statement, start = (_EARLIER, _PAST_THE_LAST) if newest_first else (_LATER, 0)
    wanted = {"task_id": task_id, "first": first}
    rows = await turn.records(
        StepRow, statement, **wanted, cursor=start if cursor is None else cursor, limit=limit
    )
    ids = [row.child for row in rows if row.child]
    children = await turn.rows(_STATUSES, ids=ids) if ids else []
    total = await turn.value(_TOTAL, **wanted)
    return Found(rows, total, {row[0]: row[1] for row in children})
