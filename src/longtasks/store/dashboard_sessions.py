"""Dashboard sessions. A link and the cookies made from it work only while their row exists."""

from sqlmodel import col, delete, select

from .engine.sql import param, upsert
from .engine.turn import Turn
from .tables import Sessions

_THIS = col(Sessions.id) == param("id")
_EXPIRED = col(Sessions.expires_at) <= param("now")
_PUT = upsert(Sessions)
_EXPIRY = select(Sessions.expires_at).where(_THIS, ~_EXPIRED)
_DELETE = delete(Sessions).where(_THIS | _EXPIRED)


async def begin(turn: Turn, session_id: str, lifetime: float) -> None:
    await end(turn, session_id)
    await turn.rows(_PUT, id=session_id, expires_at=turn.now + lifetime)


async def seconds_left(turn: Turn, session_id: str) -> float:
    """0 for a session that has ended."""
    return float(await turn.value(_EXPIRY, id=session_id, now=turn.now) or turn.now) - turn.now


async def end(turn: Turn, session_id: str) -> None:
    """Deletes the expired ones too, so the table needs no other upkeep."""
    await turn.rows(_DELETE, id=session_id, now=turn.now)
