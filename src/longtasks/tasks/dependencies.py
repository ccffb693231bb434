"""Solving FastAPI dependencies by hand. The only module that uses FastAPI's private API."""

import inspect
from contextlib import AsyncExitStack
from typing import Any

from fastapi import HTTPException, Request, Response, params
from fastapi.dependencies.models import Dependant
from fastapi.dependencies.utils import get_dependant, solve_dependencies

from ..errors import explain

_OUR_PATH_PARAMETERS = ("id", "name", "file_id")


def is_dependency(parameter: inspect.Parameter) -> bool:
    """For a parameter that `annotations.read` gave."""
    return isinstance(parameter.default, params.Depends)


class Unsolved(HTTPException):
    """The request lacks a header, cookie or the like that a dependency needs."""


class Dependencies:
    """Parameters that FastAPI fills in, with sub-dependencies, `yield` and overrides."""

    def __init__(self, parameters: list[inspect.Parameter]) -> None:
        def carrier() -> None: ...

        named = [p.replace(kind=inspect.Parameter.KEYWORD_ONLY) for p in parameters]
        carrier.__signature__ = inspect.Signature(named)  # type: ignore[attr-defined]
        self._carrier = carrier
        self._dependants: dict[tuple[str, ...], Dependant] = {
            (): get_dependant(path="", call=carrier)
        }

    @classmethod
    def one(cls, depends: Any) -> "Dependencies":
        """Its result is under the name `value`."""
        if not isinstance(depends, params.Depends):
            depends = params.Depends(depends)
        return cls([inspect.Parameter("value", inspect.Parameter.KEYWORD_ONLY, default=depends)])

    def needing_a_request(self) -> str | None:
        """The name of a dependency that cannot be solved without a real request."""
        pending: list[Dependant] = list(self._dependants[()].dependencies)
        for d in pending:
            fields = d.query_params + d.header_params + d.cookie_params + d.body_params
            takes_it = d.request_param_name or d.http_connection_param_name or d.scope == "lifespan"
            if takes_it or any(field.field_info.is_required() for field in fields):
                return getattr(d.call, "__name__", repr(d.call))
            pending += d.dependencies
        return None

    def _under(self, names: tuple[str, ...]) -> Dependant:
        """A dependency may take the parameters of the router's prefix, as in /teams/{team}."""
        if names not in self._dependants:
            path = "".join(f"/{{{name}}}" for name in names if name not in _OUR_PATH_PARAMETERS)
            self._dependants[names] = get_dependant(path=path, call=self._carrier)
        return self._dependants[names]

    async def solve(
        self,
        stack: AsyncExitStack,
        app: object,
        request: Request | None = None,
        response: Response | None = None,
    ) -> dict[str, Any]:
        """What `yield`s is closed with `stack`, not with a request that streams for hours."""
        request = request or Request(
            {"type": "http", "headers": [], "query_string": b"", "app": app}
        )
        stacks = {"fastapi_inner_astack": stack, "fastapi_function_astack": stack}
        solved = await solve_dependencies(
            request=Request({**request.scope, **stacks}, request.receive),
            dependant=self._under(tuple(request.path_params)),
            response=response,
            dependency_overrides_provider=app if hasattr(app, "dependency_overrides") else None,
            async_exit_stack=stack,
            embed_body_fields=False,
        )
        if solved.errors:
            raise Unsolved(401, explain(solved.errors))
        return solved.values
