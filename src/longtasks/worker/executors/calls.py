"""Decoding a task's arguments, calling it, and encoding its result: the same in every executor."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from types import CoroutineType
from typing import Any

from ...errors import InvalidInput, TaskError
from ...model.endings import RETURNED, Exit, ExitKind
from ...model.views import error_text
from ...plumbing import callables, exceptions, heap, masking
from ...tasks.context import Context
from ...tasks.signature import encode_result
from . import around
from .interface import Execution, KnownExit

Injected = dict[str, object]  # the values of a task's dependencies
Body = Callable[[Execution, Injected], Awaitable[Exit]]


def call(execution: Execution, injected: Injected) -> object:
    """What the function returns, which may still have to be awaited."""
    execution.check()
    definition = execution.definition
    signature = definition.signature
    try:
        values = signature.decode(execution.claim.args, execution.chunks)
    except InvalidInput as error:
        # The values stay out of the message: a client may not know what the host passed.
        message = "The stored arguments do not fit this version of the task."
        text = error_text("invalid_args", message, str(error))
        raise KnownExit(Exit(ExitKind.REFUSED, text)) from None
    if signature.secrets:
        execution.secrets = masking.secrets_in([values.get(name) for name in signature.secrets])
    if signature.context:
        values[signature.context] = Context(execution)
    execution.code_begins()
    try:
        value = definition.function(**values, **injected)
        return value if definition.is_async else callables.drained(value)
    except BaseException:
        execution.raised_in = contextvars.copy_context()
        raise


async def awaited(execution: Execution, value: object) -> Exit:
    execution.root = execution.task or asyncio.current_task()
    try:
        try:
            if type(value) is CoroutineType:
                value = await value
            if type(value) not in callables.FINAL:
                value = await callables.finished(value)
        except BaseException:
            execution.raised_in = contextvars.copy_context()
            raise
        finally:
            if execution.step_runner and not execution.reason:
                await execution.step_runner.finish_running()
    finally:
        execution.root = None
        execution.code_returned()
    return _exit_with(execution, value)


def returned(execution: Execution, value: object) -> Exit:
    """For code in a thread of its own, which can wait for its turn to encode a large value."""
    if not heap.seems_bulky(value):
        return _exit_with(execution, value)
    with heap.copying:
        exit = _exit_with(execution, value)
        heap.trim()
    return exit


def _exit_with(execution: Execution, value: object) -> Exit:
    try:
        text = encode_result(execution.definition.signature.result, value)
        execution.spend("The result", text)
    except InvalidInput as error:
        raise TaskError(str(error), code="invalid_result") from error.__cause__
    return Exit(RETURNED, text)


class _Teardown(AsyncExitStack[None]):
    """A dependency or a hook that swallows the task's exception does not undo it."""

    async def __aexit__(self, *exception: Any) -> None:
        await super().__aexit__(*exception)


def on_this_loop(execution: Execution, injected: Injected) -> Awaitable[Exit]:
    return awaited(execution, call(execution, injected))


async def with_dependencies(execution: Execution, app: object, body: Body) -> Exit:
    """One asyncio task opens and closes them and the hooks, as their variables and scopes need."""
    dependencies = execution.definition.signature.dependencies
    execution.code_begins()
    async with _Teardown() as stack:
        try:
            injected = await dependencies.solve(stack, app) if dependencies else {}
            async with _Teardown() as hooks:
                await around.enter(execution, hooks)
                return await body(execution, injected)
        except BaseException as error:
            if not execution.unloaded:
                raise
            exceptions.release(error)
            return execution.unloaded  # a session must commit what the finished steps have written
