"""Refusing query parameters that would otherwise be ignored, and so change what a request means."""

import difflib
import functools
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, get_origin

from fastapi import Request, params
from fastapi.routing import APIRoute
from fastapi.security import APIKeyQuery
from pydantic import BaseModel

from ..errors import InvalidInput, show
from ..plumbing import solver
from .prefixes import walk

# These only add something. Any other route that is not a GET refuses every unknown parameter.
_HARMLESS = {
    "/tasks/{name}",
    "/tasks/{id}/link",
    "/jobs/preview",
    "/jobs/run-due",
    "/ops/link",
    "/ops/sign-out",
}


class Parameter(NamedTuple):
    name: str  # in Python
    alias: str  # in the query
    repeats: bool


def _dependant_of(*dependencies: params.Depends) -> Any:
    return APIRoute("/", lambda: None, dependencies=dependencies).dependant


def _declared(route: Any, app: object = None) -> Iterator[tuple[str, bool]]:
    """The query parameters of a route and its dependencies, and whether each may be repeated."""
    for dependant in route, *solver.beneath(route, app):
        yield from ((one.alias, one.repeats) for one in parameters_of(dependant))


def parameters_of(dependant: Any) -> Iterator[Parameter]:
    """Its own query parameters, with each field of a model as one."""
    if isinstance(dependant.call, APIKeyQuery):
        yield Parameter("", dependant.call.model.name, False)
    for parameter in dependant.query_params:
        fields, kind = {parameter.name: parameter.field_info}, parameter.field_info.annotation
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            fields = kind.model_fields
        for name, field in fields.items():
            alias = field.validation_alias if isinstance(field.validation_alias, str) else None
            repeats = get_origin(field.annotation) is list
            yield Parameter(name, alias or field.alias or name, repeats)


@functools.lru_cache(maxsize=256)
def _misspelt(name: str, ours: tuple[str, ...]) -> str | None:
    """Close enough for `wiat` and `status[]`, but not for `state` or `page`."""
    swapped = [one for one in ours if sorted(one) == sorted(name)]
    return next(iter(swapped or difflib.get_close_matches(name, ours, 1, 0.75)), None)


class Queries:
    """`dependencies` are the host's that every route may ask: `user` and `admin`."""

    def __init__(self, dependencies: Sequence[params.Depends]) -> None:
        self._dependencies = dependencies
        self._ours: dict[str, dict[str, bool]] = {}

    def check(
        self, request: Request, *also: params.Depends, arguments: Collection[str] = ()
    ) -> None:
        """`also` are more of the host's dependencies; `arguments` are names for the body."""
        if not request.scope["query_string"]:
            return
        route, query = request.scope["route"].bare, request.query_params
        ours = self._of(route)
        strict = request.method not in ("GET", "HEAD") and route.path not in _HARMLESS
        remedies = {}
        for name in query:
            if name in ours:
                if not ours[name] and len(set(query.getlist(name))) > 1:
                    raise InvalidInput(f"{name}: given more than once. Give one value.")
            elif meant := _misspelt(name[:50].lower(), tuple(ours)):
                remedies[name] = f"Did you mean {meant!r}?"
            elif name in arguments or (strict and route.body_field):
                remedies[name] = "This route reads its values from the body, so send it there."
            elif strict:
                remedies[name] = "Remove it."
        hosts = self._of_the_host(request, also) if remedies else ()
        for name, remedy in remedies.items():
            if name not in hosts:
                raise InvalidInput(
                    f"Unknown query parameter {show(name)}. {remedy} If it is the application's "
                    "own, declare it in a dependency of the router."
                )

    def _of(self, route: APIRoute) -> dict[str, bool]:
        if route.unique_id not in self._ours:
            by_hand = (route.openapi_extra or {}).get("parameters", ())
            self._ours[route.unique_id] = dict(_declared(route.dependant)) | {
                parameter["name"]: False for parameter in by_hand if parameter["in"] == "query"
            }
        return self._ours[route.unique_id]

    def _of_the_host(self, request: Request, also: Sequence[params.Depends]) -> set[str]:
        route = request.scope["route"]
        # Only the route as it was included has the dependencies of the app and its routers.
        dependants = [_dependant_of(*self._dependencies, *also)] + [
            included.dependant
            for _, included in walk(request.app.routes)
            if included.original_route is route
        ]
        names = {name for dependant in dependants for name, _ in _declared(dependant, request.app)}
        # A dependency's `team` is no query parameter under the prefix /teams/{team}.
        return names - set(request.path_params.keys() - route.param_convertors.keys())
