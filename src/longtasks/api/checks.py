"""The host's `user`, `admin` and `expose` dependencies. An unclear answer is never a yes."""

import functools
import inspect
import logging
import re
from collections.abc import AsyncIterator, Iterator
from typing import Annotated, Any, get_args, get_origin

from fastapi import Request, Response, params
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from ..errors import ConfigError, explain, suggest
from ..plumbing import callables, solver
from ..tasks.argument import Argument
from ..tasks.signature import Signature
from . import asking, queries
from .problems import Unsolved

log = logging.getLogger("longtasks")

_REMEDY = "Only a true value admits: make it `-> bool`, and `return True` to let a caller in."
# Matched as text, because a string annotation may name what exists only under TYPE_CHECKING.
_GIVES_NONE = re.compile(
    r"""([\w.]*(Annotated|Awaitable|Iterator|Iterable|Generator)\[|[\w.]*Coroutine\[.*,\ ?)*
    ['"]?None(Type)?['"]?([],].*)?""",
    re.VERBOSE,
)
_NOT_YET_A_VALUE = (Iterator, AsyncIterator, functools.partial, params.Depends, type)


def _mistake_in(value: object) -> str | None:
    """The remedy for a value that is true only because of a slip in the code that made it."""
    if inspect.iscoroutine(value):
        value.close()
    if inspect.isawaitable(value):
        return "Await it, and return the answer."
    if isinstance(value, BaseException):
        return "Raise it instead."
    if type(value) is tuple and value and (value[0] is False or value[0] is None):
        return "Return the answer alone. To give a reason, raise an HTTPException."
    if isinstance(value, Response):
        return "To refuse or redirect, raise an HTTPException instead."
    if inspect.isroutine(value) or isinstance(value, _NOT_YET_A_VALUE):
        return "Call or evaluate it, and return the answer."
    return None


def _clash(route: APIRoute) -> str | None:
    """A parameter that FastAPI would fill from our routes' paths, instead of as it was meant."""
    for one in solver.beneath(route.dependant):
        for field in (*one.query_params, *one.header_params, *one.cookie_params):
            if field.name in ("id", "name", "file_id"):
                return field.name
    return None


class Question:
    """One of the host's dependencies. `role` is its name in messages."""

    def __init__(self, role: str, dependency: Any) -> None:
        if get_origin(dependency) is Annotated:
            kind, *_, marker = get_args(dependency)
            dependency = marker if marker.dependency else kind
        if not isinstance(dependency, params.Depends):
            dependency = params.Depends(dependency)
        self.depends: params.Depends = dependency
        self._function = callables.behind_partials(dependency.dependency)
        self._name = f"{role} ({callables.name_of(self._function)})"
        self._route = APIRoute("/", lambda: None, dependencies=[dependency])
        if clash := _clash(self._route):
            raise ConfigError(
                f"{self._name} takes a parameter `{clash}`, which is also in the paths of "
                f"longtasks' routes. Rename it, and give it alias={clash!r}."
            )

    def answer(self, request: Request) -> Any:
        """The dependency's value, or the `HTTPException` with which it refuses."""
        try:
            value = asking.answer(request, self)
        except HTTPException as refusal:
            return refusal
        except RequestValidationError as error:
            in_the_body = all(one["loc"][0] == "body" for one in error.errors())
            return Unsolved(422 if in_the_body else 401, explain(error.errors()))
        if type(value) not in callables.FINAL and (remedy := _mistake_in(value)):
            raise ConfigError(f"{self._name} returned a {type(value).__name__} object. {remedy}")
        return value


class Check(Question):
    """A dependency that says yes or no."""

    def __init__(self, role: str, dependency: Any) -> None:
        super().__init__(role, dependency)
        self._warned = False
        returns = inspect.signature(self._function).return_annotation
        # A class's signature is that of its __init__, but calling it gives an instance.
        if not inspect.isclass(self._function) and _GIVES_NONE.fullmatch(str(returns)):
            raise ConfigError(
                f"{self._name} is annotated `-> {returns}`, so it would refuse everyone. {_REMEDY}"
            )

    def answer(self, request: Request) -> bool | HTTPException:
        value = super().answer(request)
        if value is None and not self._warned:
            self._warned = True
            log.warning("%s returned None, which refuses the caller. %s", self._name, _REMEDY)
        return value if isinstance(value, HTTPException) else bool(value)


class ExposeCheck(Check):
    """It gets a task's arguments through `argument()` alone.

    FastAPI would fill a parameter by its own rules, and so the check could pass on another value
    than the task gets.
    """

    def __init__(self, task: str, dependency: Any, signature: Signature) -> None:
        super().__init__(f"The `expose` check of {task}", dependency)
        if isinstance(self._function, Argument):
            raise ConfigError(
                f"{task} has an argument as its `expose` check, so any true value would admit. "
                "Give it Depends(check), and take the argument in that function."
            )
        self._signature = signature
        self._takes_arguments = self._examine(None)

    def takes_arguments(self, app: object) -> bool:
        return self._examine(app) if solver.overrides_of(app) else self._takes_arguments

    def _examine(self, app: object) -> bool:
        """Whether it takes an argument. It raises at any that the check would not really get."""
        parts, known = solver.beneath(self._route.dependant, app), self._signature.parameters
        for one in parts:
            self._refuse_lookalikes(one)
        names = [one.call.name for one in parts if isinstance(one.call, Argument)]
        for name in (name for name in names if name not in known):
            raise ConfigError(
                f"{self._name} takes argument({name!r}), which the task does not have. "
                f"{suggest(name, known)}"
            )
        return bool(names)

    def _refuse_lookalikes(self, one: Any) -> None:
        where = f"{self._name}: {callables.name_of(one.call)}"
        remedy = "Take each argument that the check needs with longtasks.argument(name)."
        for field in one.body_params:
            raise ConfigError(
                f"{where} gets `{field.name}` from the body, where it could differ from what the "
                f"task gets. {remedy}"
            )
        for name, _, _ in queries.parameters_of(one):
            if name in self._signature.names:
                raise ConfigError(
                    f"{where} gets `{name}` from the query or the path, so it is not the task's "
                    f"argument of that name. {remedy} If it means something else, rename it, and "
                    f"give it alias={name!r}."
                )
