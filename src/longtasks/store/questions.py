"""The questions that a task has open, whether or not it has been unloaded."""

from sqlmodel import col, select

from ..model.steps import StepKind, StepRow, StepStatus
from .engine.sql import columns, equal
from .engine.turn import Turn
from .tables import Signals, Steps

_OPEN = (
    select(*columns(Steps, StepRow))
    .where(*equal(Steps, "task_id"))
    .where(col(Steps.kind) == StepKind.QUESTION, col(Steps.status) == StepStatus.WAITING)
    .order_by(col(Steps.number))
)
_UNREAD = select(Signals.step).where(*equal(Signals, "task_id"), col(Signals.value).is_not(None))


async def open_in(turn: Turn, task_id: str) -> list[tuple[StepRow, bool]]:
    """Each with whether it has a client's answer that the task has yet to read."""
    # In this order, or an answer that is taken between the two would leave its question unanswered.
    answered = set(await turn.column(_UNREAD, task_id=task_id))
    rows = await turn.records(StepRow, _OPEN, task_id=task_id)
    return [(row, row.number in answered) for row in rows]
