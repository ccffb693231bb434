"""FastAPI's solver of dependencies. It has no public way to solve them outside a route."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import Any

from fastapi import Request
from fastapi.dependencies.models import Dependant
from fastapi.dependencies.utils import get_dependant, solve_dependencies
from fastapi.exceptions import RequestValidationError

Cache = dict[Any, Any]  # from a dependency to its value
# Where in a request's scope FastAPI keeps what its dependencies have `yield`ed.
STACKS = OF_THE_REQUEST, OF_THE_FUNCTION = "fastapi_inner_astack", "fastapi_function_astack"
UNTIL_SENT = "fastapi_middleware_astack"  # this one outlasts them, and closes a request's files


async def solve(
    dependant: Dependant,
    request: Request | None,
    app: object,
    stack: AsyncExitStack,
    *,
    embed_body_fields: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """The values of the dependant's parameters, with the app's overrides if it has any."""
    solved = await solve_dependencies(
        request=request,
        dependant=dependant,
        dependency_overrides_provider=app if overrides_of(app) else None,
        async_exit_stack=stack,
        embed_body_fields=embed_body_fields,
        **options,
    )
    if solved.errors:
        raise RequestValidationError(solved.errors)
    return solved.values


def beneath(dependant: Dependant, app: object = None) -> list[Dependant]:
    """Its dependencies at every depth, and beside each, the app's override of it."""
    overrides, found = overrides_of(app), []
    for one in dependant.dependencies:
        both = [one]
        if one.call in overrides:
            both.append(get_dependant(path=one.path or "", call=overrides[one.call]))
        found += both + [inner for either in both for inner in beneath(either, app)]
    return found


def overrides_of(app: object) -> Mapping[Any, Any]:
    return getattr(app, "dependency_overrides", {})


def has_anything_open(request: Request) -> bool:
    return any(request.scope[key]._exit_callbacks for key in STACKS)
