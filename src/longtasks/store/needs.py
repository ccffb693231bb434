"""What unfinished tasks are waiting for, however they wait."""

import json
from typing import NamedTuple

from sqlmodel import col, delete, select

from ..model.records import Candidate
from ..model.states import Status
from . import finishing
from .candidates import FIELDS
from .conditions import QUEUED, STATUS
from .engine.sql import among, equal, upsert
from .engine.turn import Topic, Turn
from .tables import ResultWaits, Workers

SAMPLE = 32  # of what one task needs; the others come into view as these end
ResultWait = dict[str, dict[str, bool]]  # by task, those it waits for, and whether only briefly


class Unfinished(NamedTuple):
    task: Candidate
    status: str
    claims: int
    pending: bool  # its code has ended, and it waits for its children
    waits: str | None
    wake_at: float | None


_UNFINISHED = f"""
SELECT t.status, t.claims, coalesce(t.pending_status, '') <> '', t.waits, t.wake_at, {FIELDS}
FROM longtasks_tasks t WHERE id {among("ids")} AND coalesce(finished_at, 0) = 0
"""
_CHILDREN = f"""SELECT needs FROM longtasks_links
    WHERE task_id = :id AND starts > 0 AND counted_as IS NULL LIMIT {SAMPLE}"""
_AWAITED = f"SELECT needs FROM longtasks_awaited WHERE task_id = :id LIMIT {SAMPLE}"


async def unfinished(turn: Turn, ids: list[str]) -> list[Unfinished]:
    return [
        Unfinished(Candidate(*row[5:]), *row[:5]) for row in await turn.rows(_UNFINISHED, ids=ids)
    ]


async def stored_needs(turn: Turn, task: Unfinished) -> list[str]:
    """Of a task that holds no slot: its children, or the tasks that its steps await."""
    return await turn.column(_CHILDREN if task.pending else _AWAITED, id=task.task.id)


class Queued(NamedTuple):
    task: Candidate
    queue: str
    job: str | None
    blocked: int


_QUEUED = f"""SELECT t.queue, t.job, t.blocked, {FIELDS} FROM longtasks_tasks t
    WHERE id = :id AND {STATUS} = {QUEUED}"""


async def queued(turn: Turn, task_id: str) -> Queued | None:
    rows = await turn.rows(_QUEUED, id=task_id)
    return next((Queued(Candidate(*row[3:]), *row[:3]) for row in rows), None)


_PUBLISH = upsert(ResultWaits)
_OF_THE_GONE = delete(ResultWaits).where(col(ResultWaits.worker).not_in(select(Workers.id)))
_PUBLISHED = select(ResultWaits.waits).where(
    col(ResultWaits.worker) == Workers.id, ~equal(ResultWaits, "worker")[0]
)


async def publish(turn: Turn, worker: str, waits: ResultWait) -> None:
    await turn.rows(_OF_THE_GONE)
    await turn.rows(_PUBLISH, worker=worker, waits=json.dumps(waits))


async def published_by_others(turn: Turn, worker: str) -> ResultWait:
    texts = await turn.column(_PUBLISHED, worker=worker)
    return {id: awaited for text in texts for id, awaited in json.loads(text).items()}


async def fail(turn: Turn, task: Unfinished, error: str) -> None:
    """It does nothing if the task has moved on since it was read."""
    turn.topics.add(Topic.WORK)
    failure = task.task.id, task.claims, task.status, Status.FAILED, None, error
    failed, _ = await finishing.finish(turn, [failure])
    turn.interrupted += failed
