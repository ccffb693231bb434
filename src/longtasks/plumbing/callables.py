"""What kind of callable a task is, and how to get its work done whatever the call returns."""

import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

from ..errors import ConfigError, show
from . import nested

_CACHED = type(functools.cache(len))
_BIND_IT = "Register it bound, below the class: tasks.task(instance.method), or Class.method."


class StandIn:
    """An object whose call is exactly that of the function it wraps."""

    __wrapped__: Callable[..., Any]


def bare(function: Any) -> Any:
    """The function behind a task type or a `staticmethod`. Decorators stay on."""
    while isinstance(function, (StandIn, staticmethod)):
        function = function.__wrapped__
    return function


def behind_partials(function: Any) -> Any:
    while isinstance(function := bare(function), functools.partial):
        function = function.func
    return function


def name_of(function: Any) -> str:
    """A partial goes by its function's name, and a callable object by its class's."""
    target = function if hasattr(function, "__name__") else behind_partials(function)
    return getattr(target, "__name__", type(target).__name__)


def is_async(function: Any) -> bool:
    """Whether calling it surely only makes a coroutine.

    A `def` around an `async def` does not count: it may block, or call `asyncio.run`.
    """
    if inspect.isfunction(function) and function.__code__.co_flags & inspect.CO_COROUTINE:
        return True  # the usual case, and asked for every step
    target = behind_partials(function)
    return any(map(inspect.iscoroutinefunction, (target, type(target).__call__)))


def wraps_async(function: Any) -> bool:
    return is_async(inspect.unwrap(behind_partials(function), stop=is_async))


def check(function: Any, name: str) -> None:
    """Refuses what could never do a task's work."""
    if isinstance(function, classmethod):
        raise ConfigError(f"Task {name}: a class method has no class yet. {_BIND_IT}")
    if not callable(function):
        raise ConfigError(f"{show(function)} is not a function. Pass options by name.")
    target = behind_partials(function)
    if inspect.isclass(target):
        raise ConfigError(
            f"Task {name}: calling a class only makes an instance. Register a function, a method "
            f"of an instance, or an instance with __call__: tasks.task({target.__name__}())."
        )
    if inspect.isgeneratorfunction(target) or inspect.isasyncgenfunction(target):
        raise ConfigError(f"{name} is a generator. Use ctx.emit() for output.")
    if _caches_a_coroutine(target):
        raise ConfigError(
            f"Task {name}: functools would cache its coroutine, which can run only once. Remove "
            "the cache, and use unique=True or options(key=...) against repeats."
        )
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError as error:
        raise ConfigError(
            f"Task {name}: its parameters cannot be read: {error}. Call it from a `def`."
        ) from None
    first = parameters[0] if parameters else None
    holder = getattr(target, "__qualname__", "").rpartition(".")[0]
    in_a_class = holder and not holder.endswith("<locals>")
    if in_a_class and first and first.name in ("self", "cls") and first.annotation is first.empty:
        raise ConfigError(f"Task {name}: nothing would supply `{first.name}`. {_BIND_IT}")


def _caches_a_coroutine(function: Any) -> bool:
    cache = inspect.unwrap(function, stop=lambda layer: isinstance(layer, _CACHED))
    return isinstance(cache, _CACHED) and is_async(cache.__wrapped__)


FINAL = {type(None), bool, int, float, str, list, dict}  # asking `inspect` takes far longer


def needs_a_loop(value: Any) -> bool:
    """Whether a call returned work that is still to be awaited, and not its result."""
    return type(value) not in FINAL and (inspect.isawaitable(value) or inspect.isasyncgen(value))


def drained(value: Any) -> Any:
    """A generator's body runs only as it is read."""
    return nested.listed(value, streams=False) if type(value) is types.GeneratorType else value


async def finished(value: Any) -> Any:
    """The result behind whatever a call returned."""
    while inspect.isawaitable(value):
        awaited, value = value, await value
        if value is awaited:  # some ORMs' rows can be awaited, and give themselves
            break
    return [item async for item in value] if inspect.isasyncgen(value) else drained(value)
