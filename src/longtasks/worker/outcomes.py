"""What came of calling a task's code, as plain data that can cross from a child process."""

import traceback
from contextlib import AsyncExitStack
from typing import Any, NamedTuple

from ..context import AttemptState, Context, Retry
from ..errors import InvalidInput, TaskError, TaskFailed
from ..signature import Signature
from ..views import error_text


class Outcome(NamedTuple):
    kind: str  # succeeded, raised, failed, retry, refused or crashed
    text: str | None = None  # the result, or the error
    after: float = 0


class Ended(Exception):
    """Carries an outcome that is already known."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class Teardown(AsyncExitStack[None]):
    """Closes a task's dependencies. One that swallows the task's exception does not undo it."""

    async def __aexit__(self, *exception: Any) -> None:
        await super().__aexit__(*exception)


def arguments(signature: Signature, state: AttemptState) -> dict[str, Any]:
    try:
        values = signature.decode(state.claim.args, state.shelf)
    except InvalidInput as error:
        # The values stay out of the message: a client may not know what the host passed.
        message = "The stored arguments do not fit this version of the task."
        raise Ended(Outcome("refused", error_text("invalid_args", message, str(error)))) from None
    if signature.context:
        values[signature.context] = Context(state)
    return values


def result(signature: Signature, state: AttemptState, value: Any) -> Outcome:
    try:
        text = signature.encode_result(value)
        state.spend("The result", text)
    except InvalidInput as error:
        raise TaskError(str(error), code="invalid_result") from error.__cause__
    return Outcome("succeeded", text)


def of_exception(error: BaseException) -> Outcome:
    cause = error
    while isinstance(cause, BaseExceptionGroup) and len(cause.exceptions) == 1:  # a TaskGroup's
        cause = cause.exceptions[0]
    if isinstance(cause, Ended):
        return cause.outcome
    if isinstance(cause, Retry):
        return Outcome("retry", after=cause.after)
    detail = "".join(traceback.format_exception(error))
    if isinstance(cause, TaskError):
        return Outcome("failed", error_text(str(cause.code), str(cause.message), detail))
    if isinstance(cause, TaskFailed):  # the other task's error is already fit for a client
        return Outcome("raised", error_text(cause.code, cause.message, detail))
    message = f"The task raised {type(cause).__name__}."
    return Outcome("raised", error_text("exception", message, detail))
