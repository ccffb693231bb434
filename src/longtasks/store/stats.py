"""Statistics, read from the counts that triggers keep: their cost does not grow with the tasks."""

from collections.abc import Sequence
from typing import NamedTuple

from .reads import LISTED, oldest_with
from .sql import Turn, first_of_each


class Count(NamedTuple):
    name: str
    status: str
    present: int
    entered: int


_COUNTS = """
SELECT name, status, CAST(sum(present) AS bigint), CAST(sum(entered) AS bigint)
FROM longtasks_counts GROUP BY name, status
"""
_QUEUED, _BY_AGE = oldest_with("status", "'queued'")
_OLDEST = f"""
SELECT t.name, t.queue, t.run_at FROM (SELECT DISTINCT name FROM longtasks_counts) b
{first_of_each(f"{LISTED} AND name = b.name AND {_QUEUED}", _BY_AGE, "1")}
"""
_TOTAL = "CAST(coalesce(sum(entered) FILTER (WHERE status = '{}'), 0) AS bigint)".format
_SAMPLE = f"""
INSERT INTO longtasks_samples (minute, succeeded, failed)
SELECT :minute, {_TOTAL("succeeded")}, {_TOTAL("failed")} FROM longtasks_counts WHERE true
ON CONFLICT DO NOTHING
"""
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
    return list(map(Count._make, await turn.rows(_COUNTS)))


async def oldest_queued(turn: Turn) -> Sequence[tuple[str, str, float]]:
    """For each type with a line: its queue, and when the oldest task in it became due."""
    return await turn.rows(_OLDEST)


async def samples(turn: Turn) -> Sequence[tuple[int, int, int]]:
    return await turn.rows(
        "SELECT minute, succeeded, failed FROM longtasks_samples ORDER BY minute"
    )


async def sample(turn: Turn) -> None:
    """Once a minute: notes the totals, and merges the shards of connections that have closed."""
    minute = int(turn.now // 60)
    await turn.rows(_SAMPLE, minute=minute)
    await turn.rows("DELETE FROM longtasks_samples WHERE minute < :old", old=minute - 60)
    if turn.postgres:
        await turn.rows(_FOLD)
