"""A step that runs whenever there may be something to do."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from ..errors import Unavailable

log = logging.getLogger("longtasks")


class Poller:
    """Runs a step when nudged, and at least once a period: a nudge is a hint, the period a promise.

    It rests after each step, so that a storm of nudges takes a bounded share of the loop. While
    steps are slow, the period may stretch to `longest`, so that they leave room for callers.
    """

    def __init__(
        self, step: Callable[[], Awaitable[None]], period: float, rest: float, longest: float = 0
    ) -> None:
        self._step, self._period, self._rest, self._longest = step, period, rest, longest
        self._nudged = asyncio.Event()
        self.nudge = self._nudged.set

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            self._nudged.clear()
            began = time.monotonic()
            try:
                await self._step()
            except Unavailable:
                pass  # the writer reports outages, once
            except Exception:
                log.exception("Internal error in %r", self._step)
            took = time.monotonic() - began
            timer = loop.call_later(max(self._period, min(10 * took, self._longest)), self.nudge)
            await asyncio.sleep(min(self._rest + 2 * took, self._period))
            await self._nudged.wait()
            timer.cancel()
