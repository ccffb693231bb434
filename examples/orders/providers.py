"""A simulated payment provider and carrier. They move nothing: they write to a SQLite file.

Like real ones, they answer a repeated idempotency key with the first result, and act again for any
new key.
"""

import contextlib
import secrets
import sqlite3

SCHEMA = """CREATE TABLE IF NOT EXISTS records (
    kind TEXT, key TEXT, id TEXT, details TEXT, requests INTEGER, PRIMARY KEY (kind, key))"""


class Refused(Exception):
    pass


def charge(card: str, cents: int, *, idempotency_key: str) -> str:
    """The card "declined" is refused."""
    if card == "declined":
        raise Refused("The card was declined.")
    return _record("charge", idempotency_key, f"{cents} cents")


def refund(charge_id: str, *, idempotency_key: str) -> str:
    return _record("refund", idempotency_key, charge_id)


def ship(item: str, address: str, *, idempotency_key: str) -> str:
    """An address in Atlantis is refused."""
    if address.endswith("Atlantis"):
        raise Refused("The carrier does not go there.")
    return _record("shipment", idempotency_key, f"{item} to {address}")


def find(kind: str, idempotency_key: str) -> str | None:
    """The id of the charge, refund or shipment that was made with this key."""
    return _run("SELECT id FROM records WHERE kind = ? AND key = ?", kind, idempotency_key)


def _record(kind: str, key: str, details: str) -> str:
    sql = """INSERT INTO records VALUES (?, ?, ?, ?, 1)
        ON CONFLICT DO UPDATE SET requests = requests + 1 RETURNING id"""
    return str(_run(sql, kind, key, f"simulated_{kind}_{secrets.token_hex(8)}", details))


def _run(sql: str, *values: str) -> str | None:
    with contextlib.closing(sqlite3.connect("simulated-providers.db", timeout=60)) as db, db:
        db.execute(SCHEMA)
        rows = db.execute(sql, values).fetchall()
    return rows[0][0] if rows else None
