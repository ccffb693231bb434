"""Resolving the host's dependencies, where a refusal need not end the request.

An admin need not pass `user`, and a client need not pass `admin`. But a dependency that raises ends
FastAPI's route, and to ask the next in a route of its own would open a second database session
beside the first. So FastAPI's solver is called for each in turn, with one cache.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from fastapi import BackgroundTasks, Request, Response, params
from fastapi.dependencies.utils import solve_dependencies
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute

from . import forms, problems, reading

# Where in a request's scope FastAPI keeps what its dependencies have `yield`ed.
STACKS = OF_THE_REQUEST, _ = "fastapi_inner_astack", "fastapi_function_astack"


class Asked(Protocol):
    depends: params.Depends


@dataclass(slots=True)
class Notes:
    """What the host's dependencies have done in one request."""

    values: dict[Asked, Any] = field(default_factory=dict)
    errors: dict[Asked, Exception] = field(default_factory=dict)
    headers: list[tuple[bytes, bytes]] = field(default_factory=list)
    background: BackgroundTasks = field(default_factory=BackgroundTasks)

    def leave_nothing(self, request: Request) -> bool:
        """Whether there is nothing to run or to close once the request is answered."""
        scope = request.scope
        return not (self.background.tasks or any(scope[key]._exit_callbacks for key in STACKS))


def answer(request: Request, question: Asked) -> Any:
    """Returns or raises as the dependency did."""
    notes: Notes = request.scope[problems.NOTES]
    if question in notes.errors:
        raise notes.errors[question]
    return notes.values[question]


class Round:
    """The dependencies of one route. The `required` ones are the app's and its routers'."""

    def __init__(
        self, path: str, required: Sequence[Any], questions: Sequence[Asked], app: Any
    ) -> None:
        def taking(dependency: params.Depends) -> Any:
            return APIRoute(path, lambda value=dependency: None).dependant

        self._required = required and APIRoute(path, lambda: None, dependencies=required).dependant
        self._questions = {question: taking(question.depends) for question in questions}
        everything = [*required, *(question.depends for question in questions)]
        self._whole: Any = APIRoute(path, lambda: None, dependencies=everything)
        self._overrider = app if hasattr(app, "dependency_overrides") else None

    async def ask(self, request: Request, notes: Notes) -> None:
        """Raises what a required dependency raises. What is `yield`ed closes with the request."""
        request.scope[problems.NOTES] = notes
        response = Response(status_code=204)  # so that it begins with no headers
        notes.headers = response.raw_headers
        shared: dict[str, Any] = {
            "request": request,
            "response": response,
            "background_tasks": notes.background,
            "dependency_cache": {},
            "dependency_overrides_provider": self._overrider,
            "async_exit_stack": request.scope[OF_THE_REQUEST],
            "embed_body_fields": self._whole._embed_body_fields,
        }
        if self._whole.body_field:
            shared |= await _body(request)
        if self._required:
            await _solve(self._required, shared)
        for question, dependant in self._questions.items():
            try:
                notes.values[question] = (await _solve(dependant, shared))["value"]
            except Exception as error:
                notes.errors[question] = error


async def _body(request: Request) -> dict[str, Any]:
    """For `Body` and `Form` parameters alike, or a check would pass on its default instead."""
    if reading.media_type(request) in forms.FORMS:
        form = await request.form()
        request.scope["fastapi_middleware_astack"].push_async_callback(form.close)
        return {"body": form}
    if not (body := await request.body()):
        return {}
    return {"body": reading.parsed(body)[1] if reading.is_json(request) else body}


async def _solve(dependant: Any, shared: dict[str, Any]) -> dict[str, Any]:
    solved = await solve_dependencies(dependant=dependant, **shared)
    if solved.errors:
        raise RequestValidationError(solved.errors)
    return solved.values
