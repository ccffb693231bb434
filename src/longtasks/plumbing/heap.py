"""Keeping large values from costing several times their size."""

import ctypes
import platform
import threading
from itertools import islice

from pydantic import BaseModel

BULKY = 2**20  # bytes
_SMALL = {type(None), bool, int, float}
_ON_GLIBC = platform.system() == "Linux" and platform.libc_ver()[0] == "glibc"
# Threads gain nothing by encoding large values side by side, and each would hold copies.
copying = threading.RLock()


def trim() -> None:
    """glibc keeps large blocks that have been freed, in a heap for each thread, until asked."""
    if _ON_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)


def seems_bulky(value: object, depth: int = 2) -> bool:
    if type(value) in _SMALL:
        return False
    if isinstance(value, (str, bytes)):
        return len(value) > BULKY
    if isinstance(value, (list, tuple, dict)):
        parts = value.values() if isinstance(value, dict) else value
    elif isinstance(value, BaseModel):
        parts = vars(value).values()
    else:
        return False
    if len(parts) > 10_000:
        return True
    return depth > 0 and any(seems_bulky(part, depth - 1) for part in islice(parts, 8))
