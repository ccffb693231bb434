"""Statistics, read from the counts that triggers keep: their cost does not grow with the tasks."""

from typing import NamedTuple

from sqlalchemy.dialects.postgresql import insert
from sqlmodel import BigInteger, cast, col, delete, func, select

from ..model.states import Status
from .conditions import LISTED, QUEUED, first_of_each, oldest_with
from .engine.sql import columns, param, params
from .engine.turn import Turn
from .tables import Counts, Samples


class Count(NamedTuple):
    name: str
    status: str
    present: int
    entered: int


class Oldest(NamedTuple):
    name: str
    queue: str
    run_at: float


class Sample(NamedTuple):
    minute: int
    succeeded: int
    failed: int


_COUNTS = select(
    col(Counts.name),
    col(Counts.status),
    cast(func.sum(Counts.present), BigInteger),
    cast(func.sum(Counts.entered), BigInteger),
).group_by(col(Counts.name), col(Counts.status))
_IS_QUEUED, _BY_AGE = oldest_with("status", QUEUED)
_OLDEST = f"""
SELECT t.name, t.queue, t.run_at FROM (SELECT DISTINCT name FROM longtasks_counts) b
{first_of_each(f"{LISTED} AND name = b.name AND {_IS_QUEUED}", _BY_AGE, "1")}
"""
_SAMPLES = select(*columns(Samples, Sample))
_ADD_SAMPLE = insert(Samples).values(params(Samples)).on_conflict_do_nothing()
_DROP_SAMPLES = delete(Samples).where(col(Samples.minute) < param("old"))
_FOLD = """
WITH closed AS (
    DELETE FROM longtasks_counts WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM longtasks_counts
        WHERE shard <> 0 AND shard NOT IN (SELECT pid FROM pg_stat_activity)
        FOR UPDATE SKIP LOCKED))
    RETURNING *)
INSERT INTO longtasks_counts AS c (name, status, shard, present, entered)
SELECT name, status, 0, sum(present), sum(entered) FROM closed GROUP BY name, status
ON CONFLICT (name, status, shard)
DO UPDATE SET present = c.present + excluded.present, entered = c.entered + excluded.entered
"""


async def counts(turn: Turn) -> list[Count]:
    return await turn.records(Count, _COUNTS)


async def oldest_queued(turn: Turn) -> list[Oldest]:
    """The oldest queued task of each type that has any."""
    return await turn.records(Oldest, _OLDEST)


async def samples(turn: Turn) -> list[Sample]:
    return await turn.records(Sample, _SAMPLES)


def totals(counts: list[Count], now: float) -> Sample:
    """How many tasks have ever succeeded and failed."""
    succeeded, failed = (
        sum(count.entered for count in counts if count.status == status)
        for status in (Status.SUCCEEDED, Status.FAILED)
    )
    return Sample(int(now // 60), succeeded, failed)


async def sample(turn: Turn) -> None:
    """Once a minute: notes the totals, and merges the shards of connections that have closed."""
    latest = totals(await counts(turn), turn.now)
    await turn.rows(_ADD_SAMPLE, **latest._asdict())
    await turn.rows(_DROP_SAMPLES, old=latest.minute - 60)
    if turn.postgres:
        await turn.rows(_FOLD)
