"""A simulated payment provider. It moves no money: it writes charges to a SQLite file.

Like a real one, it answers a repeated idempotency key with the first charge, and charges again for
any new key.
"""

import contextlib
import secrets
import sqlite3

SCHEMA = "CREATE TABLE IF NOT EXISTS charges (key TEXT PRIMARY KEY, id, card, cents, requests)"


class Declined(Exception):
    pass


class SimulatedProvider:
    """The card "declined" is refused. With "answer-lost", the first answer never arrives."""

    def __init__(self, path: str) -> None:
        self._path = path

    def charge(self, card: str, cents: int, *, idempotency_key: str) -> str:
        """Returns the charge's id."""
        if card == "declined":
            raise Declined
        with contextlib.closing(sqlite3.connect(self._path, timeout=60)) as db, db:
            db.execute(SCHEMA)
            ((charge_id, requests, *terms),) = db.execute(
                """INSERT INTO charges VALUES (?, ?, ?, ?, 1)
                ON CONFLICT DO UPDATE SET requests = requests + 1
                RETURNING id, requests, card, cents""",
                (idempotency_key, f"simulated_{secrets.token_hex(8)}", card, cents),
            ).fetchall()
        if terms != [card, cents]:
            raise ValueError(f"The key {idempotency_key!r} was used for a different charge.")
        if card == "answer-lost" and requests == 1:
            raise ConnectionError("The simulated provider made the charge, but did not answer.")
        return charge_id
