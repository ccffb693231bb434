"""Every exception that longtasks raises, and the wording of validation errors."""

import difflib
import reprlib
from collections.abc import Collection, Iterable, Mapping
from typing import Any


class LongTasksError(Exception):
    """The base of every error that longtasks raises."""


class ConfigError(LongTasksError, ValueError):
    """A setting, a declaration or the way longtasks is wired in is wrong."""


class InvalidInput(LongTasksError, ValueError):
    """A value was refused, and nothing was stored."""


class TooLarge(InvalidInput):
    """A value is past its size limit."""


class NotFound(LongTasksError, LookupError):
    """No such task or job."""


class Conflict(LongTasksError):
    """The task or job is not in a state that allows the request."""


class BacklogFull(LongTasksError):
    """Too many tasks of this type are unfinished."""


class Unavailable(LongTasksError):
    """The database, or for a client the server, cannot be used right now."""


class TaskError(LongTasksError):
    """Raise it in a task to fail without a retry. The client sees the message and the code."""

    def __init__(self, message: str, *, code: str = "error") -> None:
        super().__init__(message)
        self.message = message
        self.code = code


class TaskFailed(LongTasksError):
    """The task or step whose result was asked for has failed.

    It has `task_id`, `code`, `message`, and the traceback as `detail`.
    """

    def __init__(self, task_id: str, code: str, message: str, detail: str | None) -> None:
        super().__init__(f"Task {task_id} failed ({code}): {message}")
        self.task_id = task_id
        self.code = code
        self.message = message
        self.detail = detail
        if detail:
            self.add_note(detail)


class TaskCanceled(LongTasksError):
    """The task whose result was asked for was canceled."""

    def __init__(self, task_id: str) -> None:
        super().__init__(f"Task {task_id} was canceled.")
        self.task_id = task_id


class Stopped(BaseException):
    """The attempt must end. Not an `Exception`, so that `except Exception` lets it through.

    Its `reason` is what `ctx.stopping` gives.
    """

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 80
_brief.maxlevel = 2


def show(value: object) -> str:
    """A value for a message: short, and with control characters escaped."""
    if isinstance(value, int) and value.bit_length() > 256:  # repr() refuses the longest
        return "a very large number"
    return _brief.repr(value)


def printable(text: str) -> str:
    """Users' text for a log or a terminal: no escape codes, and no line that could pass as ours."""
    escaped = (c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text.rstrip())
    return "".join(escaped).replace("\n", "\n  ")


def no_such_task(task_id: str) -> NotFound:
    return NotFound(f"There is no task {show(task_id)}. Check the id; finished tasks also expire.")


def suggest(name: str, known: Iterable[str]) -> str:
    """The remedy for a name that does not exist."""
    choices = sorted(known)
    if close := difflib.get_close_matches(name[:100], choices, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Use one of: {', '.join(choices[:20])}." if choices else "There are none."


def explain(errors: Iterable[Mapping[str, Any]], known: Collection[str] = ()) -> str:
    """Pydantic's errors as sentences that name each field, its value and the remedy."""
    sentences = []
    for error, _ in zip(errors, range(10), strict=False):
        field = ".".join(show(part).strip("'") for part in error["loc"])
        if error["type"] == "extra_forbidden":
            outermost = len(error["loc"]) == 1 and known
            remedy = suggest(field, known) if outermost else "Remove it."
            text = f"unknown name. {'Use its alias.' if field in known else remedy}"
        elif error["type"] == "missing":
            text = "required, but missing."
        elif error["type"] == "value_error":
            text = error["msg"].removeprefix("Value error, ")
        else:
            text = f"{error['msg']} (got {show(error['input'])})."
        sentences.append(f"{field}: {text}" if field else text)
    return " ".join(sentences)
