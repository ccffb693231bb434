"""Hearing SIGTERM and SIGINT beside the host, and keeping everyone's handlers out of forks."""

import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, Literal

from .system import at_fork

# What a signal means: the host will exit, it may or may not, or it has no handler at all.
Meaning = Literal["exit", "unknown", "unhandled"]
_DEFAULTS: dict[int, Any] = {
    signal.SIGTERM: signal.SIG_DFL,
    signal.SIGINT: signal.default_int_handler,
}
_listening: set["Listener"] = set()


class Listener:
    """Passes each signal on to the handler that was there before, and then to `hear`."""

    should_exit = False  # named as on uvicorn's server, for a listener that is chained to this one

    def __init__(self, hear: Callable[[int, Meaning], None]) -> None:
        self._hear = hear
        self._earlier: dict[int, Any] = {}

    def start(self) -> None:
        _listening.add(self)
        if threading.current_thread() is threading.main_thread():
            for number in _DEFAULTS:
                if signal.getsignal(number) not in (None, signal.SIG_IGN):
                    self._earlier[number] = signal.signal(number, self._handle)

    def stop(self) -> None:
        _listening.discard(self)
        for number, earlier in self._earlier.items():
            if signal.getsignal(number) == self._handle:
                signal.signal(number, earlier)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        earlier = self._earlier[number]
        listening = self in _listening  # a later handler can put ours back after we have gone
        if callable(earlier):
            try:
                earlier(number, frame)
            finally:
                server = getattr(earlier, "__self__", None)
                self.should_exit = getattr(server, "should_exit", False) is True
                if listening:
                    self._hear(number, "exit" if self.should_exit else "unknown")
        elif listening:
            self.should_exit = True
            self._hear(number, "unhandled")
        else:
            die_of(number)


def die_of(number: int) -> None:
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


_forking = threading.local()


def _before_fork() -> None:
    # Python forgets a signal that reaches a fork before its first line, so it must wait.
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _DEFAULTS) if _listening else None


def _after_fork() -> None:
    if (mask := getattr(_forking, "mask", None)) is not None:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _in_fork() -> None:
    """A server's handler would ignore `terminate()`, and its wakeup file signal the parent."""
    if _listening:
        _listening.clear()
        signal.set_wakeup_fd(-1)
        for number, default in _DEFAULTS.items():
            if callable(signal.getsignal(number)):
                signal.signal(number, default)
    _after_fork()


at_fork(before=_before_fork, in_child=_in_fork, in_parent=_after_fork)
