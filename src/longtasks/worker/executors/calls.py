"""Decoding a task's arguments, calling it, and encoding its result: the same in every executor."""

import traceback
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any

from ...errors import InvalidInput, TaskError, TaskFailed
from ...model.endings import Exit, ExitKind
from ...model.views import error_text
from ...plumbing import callables
from ...tasks.context import Context, Retry
from .interface import Execution

Injected = dict[str, object]  # the values of a task's dependencies


class Known(Exception):
    """Carries an exit that is already known past the task's dependencies."""

    def __init__(self, exit: Exit) -> None:
        self.exit = exit


def call(execution: Execution, injected: Injected) -> object:
    """What the function returns, which may still have to be awaited."""
    execution.check()
    signature = execution.definition.signature
    try:
        values = signature.decode(execution.claim.args, execution.chunks)
    except InvalidInput as error:
        # The values stay out of the message: a client may not know what the host passed.
        message = "The stored arguments do not fit this version of the task."
        text = error_text("invalid_args", message, str(error))
        raise Known(Exit(ExitKind.REFUSED, text)) from None
    if signature.context:
        values[signature.context] = Context(execution)
    execution.code_begins()
    value = execution.definition.function(**values, **injected)
    return value if value is None or execution.definition.is_async else callables.drained(value)


async def awaited(execution: Execution, value: object) -> Exit:
    try:
        value = await callables.finished(value)
    finally:
        execution.code_returned()
    return returned(execution, value)


def returned(execution: Execution, value: object) -> Exit:
    try:
        text = execution.definition.signature.encode_result(value)
        execution.spend("The result", text)
    except InvalidInput as error:
        raise TaskError(str(error), code="invalid_result") from error.__cause__
    return Exit(ExitKind.RETURNED, text)


class _Teardown(AsyncExitStack[None]):
    """A dependency that swallows the task's exception does not undo it."""

    async def __aexit__(self, *exception: Any) -> None:
        await super().__aexit__(*exception)


async def with_dependencies(
    execution: Execution, app: object, run: Callable[[Injected], Awaitable[Exit]]
) -> Exit:
    """One asyncio task opens and closes them, as their context variables and scopes need."""
    if not (dependencies := execution.definition.signature.dependencies):
        return await run({})
    execution.code_begins()
    async with _Teardown() as stack:
        return await run(await dependencies.solve(stack, app))


def exit_of(how: Exit | BaseException) -> Exit:
    if isinstance(how, Exit):
        return how
    cause = how
    while isinstance(cause, BaseExceptionGroup) and len(cause.exceptions) == 1:  # a TaskGroup's
        cause = cause.exceptions[0]
    if isinstance(cause, Known):
        return cause.exit
    if isinstance(cause, Retry):
        return Exit(ExitKind.ASKED_FOR_RETRY, after=cause.after)
    detail = "".join(traceback.format_exception(how))
    if isinstance(cause, TaskError):
        return Exit(ExitKind.GAVE_UP, error_text(str(cause.code), str(cause.message), detail))
    if isinstance(cause, TaskFailed):  # the other task's error is already fit for a client
        return Exit(ExitKind.RAISED, error_text(cause.code, cause.message, detail))
    message = f"The task raised {type(cause).__name__}."
    return Exit(ExitKind.RAISED, error_text("exception", message, detail))
