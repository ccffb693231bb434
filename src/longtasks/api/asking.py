"""Resolving the host's dependencies, where a refusal need not end the request.

An admin need not pass `user`, and a client need not pass `admin`. But a dependency that raises ends
FastAPI's route, and to ask the next in a route of its own would open a second database session
beside the first. So FastAPI's solver is called for each in turn, with one cache.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol, get_args, get_origin

from fastapi import BackgroundTasks, Request, Response, params
from fastapi.routing import APIRoute
from pydantic import BaseModel

from ..plumbing import solver
from . import forms, problems, reading

FormReader = Callable[[Request], AbstractAsyncContextManager[object]]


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
        return not (self.background.tasks or solver.has_anything_open(request))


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
        def taking(dependency: params.Depends) -> APIRoute:
            return APIRoute(path, lambda value=dependency: None)

        self._required = APIRoute(path, lambda: None, dependencies=required) if required else None
        self._questions = {question: taking(question.depends) for question in questions}
        everything = [*required, *(question.depends for question in questions)]
        self._whole: Any = APIRoute(path, lambda: None, dependencies=everything)
        self._app = app
        parts = solver.beneath(self._whole.dependant)
        self._form_models = [f.alias for one in parts for f in one.body_params if _is_form_model(f)]

    async def ask(
        self, request: Request, notes: Notes, read_form: FormReader = Request.form
    ) -> None:
        """Raises what a required dependency raises. What is `yield`ed closes with the request."""
        response = Response(status_code=204)  # so that it begins with no headers
        notes.headers = response.raw_headers
        stack = request.scope[solver.OF_THE_REQUEST]
        shared: dict[str, Any] = {
            "body": [],  # with None, an override's body parameter would pass on its default
            "response": response,
            "background_tasks": notes.background,
            "dependency_cache": {},
            "embed_body_fields": self._whole._embed_body_fields,
        }
        unreadable = None
        try:
            if self._whole.body_field:
                shared["body"] = body = await _body(request, read_form)
                if isinstance(body, dict):  # there, FastAPI looks for a form's model by its name
                    shared["body"] = dict.fromkeys(self._form_models, body) | body
        except problems.REFUSALS as error:  # held back, so that a stranger hears 401 first
            unreadable = error

        async def solve(route: APIRoute) -> dict[str, Any]:
            if unreadable and route.body_field:
                raise unreadable
            return await solver.solve(route.dependant, request, self._app, stack, **shared)

        if self._required:
            await solve(self._required)
        for question, route in self._questions.items():
            try:
                notes.values[question] = (await solve(route))["value"]
            except Exception as error:
                notes.errors[question] = error


def _is_form_model(parameter: Any) -> bool:
    kind = parameter.field_info.annotation
    kinds = () if get_origin(kind) is list else get_args(kind) or [kind]
    is_model = any(isinstance(one, type) and issubclass(one, BaseModel) for one in kinds)
    return is_model and isinstance(parameter.field_info, params.Form)


async def _body(request: Request, read_form: FormReader) -> object:
    """For `Body` and `Form` parameters alike, or a check would pass on its default instead."""
    if reading.media_type(request) in forms.FORMS:
        stack = request.scope["fastapi_middleware_astack"]
        return await stack.enter_async_context(read_form(request))
    if not (body := await request.body()):
        return {}  # as a start reads it
    return reading.parsed(body)[1] if reading.is_json(request) else body
