"""Dashboard sessions. A link and the cookies made from it work only while their row exists."""

from sqlalchemy import bindparam
from sqlmodel import col, delete, insert, select

from .sql import Turn
from .tables import Sessions

_THIS = col(Sessions.id) == bindparam("id")
_EXPIRED = col(Sessions.expires_at) <= bindparam("now")
_INSERT = str(insert(Sessions))
_EXPIRY = str(select(Sessions.expires_at).where(_THIS, ~_EXPIRED))
_DELETE = str(delete(Sessions).where(_THIS | _EXPIRED))


async def begin(turn: Turn, session_id: str, lifetime: float) -> None:
    await end(turn, session_id)  # the writer repeats an operation whose commit went unanswered
    await turn.rows(_INSERT, id=session_id, expires_at=turn.now + lifetime)


async def seconds_left(turn: Turn, session_id: str) -> float:
    """0 for a session that has ended."""
    rows = await turn.rows(_EXPIRY, id=session_id, now=turn.now)
    return rows[0][0] - turn.now if rows else 0.0


async def end(turn: Turn, session_id: str) -> None:
    """Deletes the expired ones too, so the table needs no other upkeep."""
    await turn.rows(_DELETE, id=session_id, now=turn.now)
