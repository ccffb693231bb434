"""Paused queues."""

from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col, delete, select

from .engine.sql import param, params
from .engine.turn import Topic, Turn
from .tables import PausedQueues

_PAUSE = insert(PausedQueues).values(params(PausedQueues)).on_conflict_do_nothing()
_RESUME = delete(PausedQueues).where(col(PausedQueues.name) == param("name"))
_PAUSED = select(PausedQueues.name)


async def set_paused(turn: Turn, queue: str, paused: bool) -> None:
    await turn.rows(_PAUSE if paused else _RESUME, name=queue)
    turn.topics.add(Topic.WORK)


async def paused_queues(turn: Turn) -> list[str]:
    return await turn.column(_PAUSED)
