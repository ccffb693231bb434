"""Blocked tasks: letting them back into sight as keys gain places and lines move up.

Only the first queued task of a line is in sight, or is blocked by a full key. The others are
blocked by the line itself, from the moment they join it. So a long line costs a claim nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping

from ..model.rules import LINE, ORDER
from ..model.states import Blocked
from . import transitions
from .conditions import QUEUED, START_ORDER, first_of_each
from .engine.sql import batch
from .engine.turn import Lock, Turn

KEYS_AT_ONCE = 200
_KEYS = batch("key text")
_IN_ORDER = first_of_each(
    "line = b.key AND order_at IS NOT NULL AND finished_at IS NULL", "order_at, id", "1"
)
_IN_LINE = first_of_each(
    f"line = b.key AND order_at IS NULL AND status = {QUEUED}", START_ORDER, ":most"
)
_UNDER_KEY = first_of_each(
    f"blocked = {Blocked.KEY} AND blocked_by = b.key", "priority DESC, blocked_at, id", ":most"
)
_NEXT = {
    kind: f"SELECT t.id FROM {_KEYS} {firsts} WHERE t.blocked + 0 = {Blocked.KEY} "
    "AND t.blocked_by || '' = b.key"
    for kind, firsts in [(ORDER, _IN_ORDER), (LINE, _IN_LINE), ("", _UNDER_KEY)]
}


async def move_up(turn: Turn, wanted: Mapping[str, int]) -> bool:
    """Brings so many tasks of each line or key into sight. True if there were any."""
    groups: defaultdict[tuple[str, int], list[tuple[str]]] = defaultdict(list)
    for key, most in wanted.items():
        kind = ORDER if key.startswith(ORDER) else LINE if key.startswith(LINE) else ""
        groups[kind, 1 if kind == ORDER else most].append((key,))
    if groups:
        await turn.lock(Lock.LIMITS)  # or a rival could block a task behind one that has just left
    ids = []
    for (kind, most), keys in groups.items():
        ids += await turn.column(_NEXT[kind], batch=keys, most=most)
    await transitions.unblock(turn, ids)
    return bool(ids)


async def fill_freed_places(turn: Turn) -> None:
    if turn.freed:
        freed, turn.freed = Counter(turn.freed), []
        await move_up(turn, freed)


_FIRSTS = f"SELECT b.key, t.id FROM {_KEYS} {_IN_ORDER}"


async def firsts_in_order(turn: Turn, orders: set[str]) -> dict[str, str]:
    """The one task of each order that may run: the one that has begun, or else the oldest."""
    return dict(await turn.rows(_FIRSTS, batch=[(key,) for key in orders])) if orders else {}


def _first_key(condition: str) -> str:
    return f"""SELECT blocked_by FROM longtasks_tasks
        WHERE blocked = {Blocked.KEY} AND {condition} ORDER BY blocked_by LIMIT 1"""


# It jumps from key to key through the index, so a long line under one key costs nothing.
_BLOCKING_KEYS = f"""
WITH RECURSIVE keys (found) AS (
    SELECT ({_first_key("blocked_by >= :start")})
    UNION ALL SELECT ({_first_key("blocked_by > found")}) FROM keys WHERE found IS NOT NULL
) SELECT found FROM keys WHERE found IS NOT NULL LIMIT {KEYS_AT_ONCE}
"""


async def blocking_keys(turn: Turn, start: str) -> list[str]:
    """Some of the keys and lines that block tasks, in order from `start`."""
    return await turn.column(_BLOCKING_KEYS, start=start)


async def offer_again(turn: Turn, keys: list[str]) -> None:
    """Lets each key's first task back, in case a place was missed or a limit was raised."""
    turn.freed += keys
