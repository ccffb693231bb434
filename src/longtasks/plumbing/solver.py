"""FastAPI's solver of dependencies. It has no public way to solve them outside a route."""

from contextlib import AsyncExitStack
from typing import Any

from fastapi import Request
from fastapi.dependencies.models import Dependant
from fastapi.dependencies.utils import solve_dependencies
from fastapi.exceptions import RequestValidationError

Cache = dict[Any, Any]  # from a dependency to its value
# Where in a request's scope FastAPI keeps what its dependencies have `yield`ed.
STACKS = OF_THE_REQUEST, _ = "fastapi_inner_astack", "fastapi_function_astack"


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
        dependency_overrides_provider=app if hasattr(app, "dependency_overrides") else None,
        async_exit_stack=stack,
        embed_body_fields=embed_body_fields,
        **options,
    )
    if solved.errors:
        raise RequestValidationError(solved.errors)
    return solved.values


def beneath(dependant: Dependant) -> list[Dependant]:
    """Its dependencies, at every depth."""
    found = list(dependant.dependencies)
    for one in found:
        found += one.dependencies
    return found


def has_anything_open(request: Request) -> bool:
    return any(request.scope[key]._exit_callbacks for key in STACKS)
