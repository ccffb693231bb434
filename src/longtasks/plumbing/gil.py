"""Python's switch interval, which decides how long a thread waits for a GIL that another holds.

A waiting thread asks for the GIL only after a whole interval in which nobody let go of it. At the
default of 5 ms, a store call that needs the GIL 75 times takes 375 ms beside one computing thread.
Beside a thread that lets go for an instant every millisecond, it never asks at all.
"""

import sys

from .system import at_fork

# In microseconds. Ours are odd numbers, so that an interval that the host has set is told apart.
DEFAULT = 5000
MODERATE = 499
SHORT = 149  # 32 computing threads lose a sixth of their speed
SHORTEST = 19  # gets past a thread that makes a system call every 0.1 ms; 32 threads lose a third

# A host that saves one of ours and restores it can lose a microsecond to rounding.
_OURS = {DEFAULT, *(ours - lost for ours in (MODERATE, SHORT, SHORTEST) for lost in (0, 1))}

_wishes: dict[object, int] = {}


def wish(who: object, interval: int) -> None:
    """The shortest interval that anyone wishes for applies, unless the host has set its own."""
    if interval == DEFAULT:
        _wishes.pop(who, None)
    else:
        _wishes[who] = interval
    if round(sys.getswitchinterval() * 1e6) in _OURS:
        # Python cuts the value to whole microseconds.
        sys.setswitchinterval((min(_wishes.copy().values(), default=DEFAULT) + 0.1) / 1e6)


def _forget() -> None:
    _wishes.clear()
    wish(None, DEFAULT)


at_fork(before=lambda: None, in_child=_forget)
