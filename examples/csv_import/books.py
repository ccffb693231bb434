"""The site's own database. `python books.py NAME` adds a user, or changes a password."""

import contextlib
import getpass
import hashlib
import secrets
import sqlite3
import sys
from collections.abc import Iterator

SCHEMA = """
CREATE TABLE IF NOT EXISTS users (name TEXT PRIMARY KEY, salt BLOB, hash BLOB);
CREATE TABLE IF NOT EXISTS expenses (
    import_id TEXT, row INTEGER, owner TEXT, day TEXT, description TEXT, cents INTEGER,
    PRIMARY KEY (import_id, row));
CREATE TABLE IF NOT EXISTS rejects (
    import_id TEXT, row INTEGER, day TEXT, description TEXT, amount TEXT, reason TEXT,
    PRIMARY KEY (import_id, row));
"""


@contextlib.contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    with contextlib.closing(sqlite3.connect("expenses.db", timeout=60)) as db, db:
        db.executescript(SCHEMA)
        yield db


def _hash(password: str, salt: bytes) -> bytes:
    return hashlib.scrypt(password.encode(), salt=salt, n=2**14, r=8, p=5)


def set_password(name: str, password: str) -> None:
    salt = secrets.token_bytes(16)
    with transaction() as db:
        db.execute("REPLACE INTO users VALUES (?, ?, ?)", (name, salt, _hash(password, salt)))


def is_password(name: str, password: str) -> bool:
    with transaction() as db:
        found = db.execute("SELECT salt, hash FROM users WHERE name = ?", (name,)).fetchone()
    salt, expected = found or (b"", b"")  # an unknown name takes as long as a wrong password
    return secrets.compare_digest(_hash(password, salt), expected)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Usage: python books.py NAME")
    set_password(sys.argv[1], getpass.getpass())
