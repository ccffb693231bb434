"""How an attempt ends, and how a parent does. Only the race with a cancel is left to SQL."""

import json
from collections.abc import Sequence
from enum import StrEnum, auto
from typing import NamedTuple

from .blame import Verdict
from .records import Claim
from .states import Outcome, Status, Stop
from .views import error_text

REFUSAL_PATIENCE = 600  # seconds for a rolling deploy to bring a worker that accepts the arguments
CANCELED_ERROR = error_text("canceled", "The task was canceled.")
STALE_ERROR = error_text("stale", "The task was canceled, because it did not begin in time.")


class ExitKind(StrEnum):
    RETURNED = auto()
    RAISED = auto()
    GAVE_UP = auto()  # with a TaskError
    ASKED_FOR_RETRY = auto()
    WAITS = auto()  # it was unloaded
    REFUSED = auto()  # the stored arguments do not fit, so the code never began
    DIED = auto()  # with its process
    ABANDONED = auto()  # it did not stop when told to, and is still running


# For the path of every task, since looking a member up in an enum is slow.
RETURNED, SUCCEEDED = ExitKind.RETURNED, Outcome.SUCCEEDED


class Exit(NamedTuple):
    """What came of calling a task's code. It is plain data, since it may come from a child."""

    kind: ExitKind
    text: str | None = None  # the result, the error, what it waits for, or how the process died
    after: float = 0  # the delay that it asked for, or the time at which to wake it
    steps: Sequence[int] = ()  # the numbers of the steps whose failure failed it


class Policy(NamedTuple):
    """The options that bear on an ending."""

    timeout: float | None = None
    retries: int = 0
    retry_delay: float = 1
    retry_max_delay: float = 3600

    def backoff(self, failures: int, jitter: float) -> float:
        """Doubles with each failure. The jitter, from 0 to 1, only ever adds."""
        delay = self.retry_delay * 2.0 ** min(failures, 64) * (1 + jitter / 4)
        return min(delay, max(self.retry_max_delay, self.retry_delay))


class Ending(NamedTuple):
    """With `again_at` the task runs again: at that time, or with 0 in its old place in line.

    A task that waits is woken at that time, or with 0 by nothing but what it waits for.
    """

    outcome: Outcome
    result: str | None = None
    error: str | None = None
    again_at: float | None = None
    crashed: bool = False
    waits: str | None = None
    steps: Sequence[int] = ()  # those that the next attempt runs again


def decide(
    claim: Claim, exit: Exit, stop: Stop | None, policy: Policy, now: float, jitter: float = 0
) -> Ending:
    """A cancel can still come after this. `store.transitions` settles that race."""
    if exit.kind == RETURNED:  # even if it was told to stop: the work is done
        return Ending(SUCCEEDED, exit.text)
    if stop == Stop.CANCELED:
        return Ending(Outcome.CANCELED)
    if exit.kind == ExitKind.WAITS:
        return Ending(Outcome.WAITING, again_at=exit.after, waits=exit.text)
    if stop in (Stop.SHUTDOWN, Stop.LOST):
        cause = "a shutdown" if stop == Stop.SHUTDOWN else "a lost connection to the database"
        return _interrupted(claim, cause)
    retry_at = None
    if claim.failures < policy.retries and exit.kind != ExitKind.ABANDONED:
        retry_at = now + policy.backoff(claim.failures, jitter)
    if stop == Stop.TIMEOUT:
        message = f"The task ran longer than its timeout of {policy.timeout:g} s."
        detail = json.loads(exit.text or "")["detail"] if exit.kind == ExitKind.RAISED else None
        return Ending(Outcome.TIMEOUT, None, error_text("timeout", message, detail), retry_at)
    if exit.kind == ExitKind.DIED:
        return crash(claim, exit.text)
    if exit.kind == ExitKind.ASKED_FOR_RETRY:
        return Ending(Outcome.RETRY, again_at=now + exit.after, steps=exit.steps)
    if exit.kind == ExitKind.REFUSED and (waited := now - claim.due_since) < REFUSAL_PATIENCE:
        return Ending(Outcome.REFUSED, None, exit.text, now + min(max(waited / 2, 1), 30))
    again_at = retry_at if exit.kind == ExitKind.RAISED else None
    return Ending(Outcome.FAILED, None, exit.text, again_at, steps=exit.steps)


def _interrupted(claim: Claim, cause: str, detail: str | None = None) -> Ending:
    message = f"The task was interrupted by {cause}."
    if not claim.resumes:
        message += " Start it again if you still need it."
    error = error_text("interrupted", message, detail)
    return Ending(Outcome.INTERRUPTED, None, error, 0 if claim.resumes else None)


def crash(claim: Claim, detail: str | None = None) -> Ending:
    """The process that ran it has died. `after_verdict` may yet keep it from running again."""
    return _interrupted(claim, "a crash", detail)._replace(crashed=True)


def after_verdict(ending: Ending, verdict: Verdict) -> Ending:
    if not verdict.fails:
        return ending
    message = f"The task was interrupted by {verdict.crashes} crashes, and is not run again."
    if verdict.guilty:
        message += " They point at this task as their cause."
    error = error_text("interrupted", message, json.loads(ending.error or "")["detail"])
    return ending._replace(error=error, again_at=None)


def failed_as(ending: Ending) -> tuple[Status, str | None]:
    """The status and error of a task that has not succeeded, and does not run again."""
    if ending.outcome == Outcome.CANCELED or ending.again_at is not None:  # a cancel came first
        return Status.CANCELED, CANCELED_ERROR
    return Status.FAILED, ending.error


def of_parent(pending: str, cut_short: bool, unseen_failures: int) -> tuple[str, str | None]:
    """A parent's status once its children have ended, and the error if that changes."""
    if cut_short:
        return Status.CANCELED, CANCELED_ERROR
    if unseen_failures and pending == Status.SUCCEEDED:
        message = f"{unseen_failures:,} of its child tasks failed."
        return Status.FAILED, error_text("children_failed", message)
    return pending, None
