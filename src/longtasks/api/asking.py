"""Resolving the host's dependencies, where a refusal need not end the request.

An admin need not pass `user`, and a client need not pass `admin`. But a dependency that raises ends
FastAPI's route, and to ask the next in a route of its own would open a second database session
beside the first. So FastAPI's solver is called for each in turn, with one cache.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from fastapi import BackgroundTasks, Request, Response, params
from fastapi.routing import APIRoute

from ..plumbing import solver
from . import forms, problems, reading


class Asked(Protocol):
    depends: params.Depends


@dataclass(slots=True)
class Notes:
    """What the host's dependencies have done in one request."""

    values: dict[Asked, Any] = field(default_factory=dict)
    errors: dict[Asked, Exception] = field(default_factory=dict)
    cache: solver.Cache = field(default_factory=dict)
    # With this status, it begins with no headers.
    response: Response = field(default_factory=lambda: Response(status_code=204))
    background: BackgroundTasks = field(default_factory=BackgroundTasks)
    unfinished: "Round | None" = None  # it has a last question, for the endpoint to ask

    @property
    def headers(self) -> list[tuple[bytes, bytes]]:
        return self.response.raw_headers

    def leave_nothing(self, request: Request) -> bool:
        """Whether there is nothing to ask, to run or to close."""
        return not (self.unfinished or self.background.tasks or solver.has_anything_open(request))


def answer(request: Request, question: Asked) -> Any:
    """Returns or raises as the dependency did."""
    notes: Notes = request.scope[problems.NOTES]
    if question in notes.errors:
        raise notes.errors[question]
    return notes.values[question]


async def ask_the_last(request: Request) -> None:
    notes: Notes = request.scope[problems.NOTES]
    assert notes.unfinished
    await notes.unfinished.finish(reading.copy_of(request), notes)


async def close(request: Request) -> None:
    """Ends the dependencies that are open. A question that needs one later will open it again."""
    if solver.has_anything_open(request):
        notes: Notes = request.scope[problems.NOTES]
        await request.scope[solver.OF_THE_FUNCTION].aclose()
        await notes.background()
        await request.scope[solver.OF_THE_REQUEST].aclose()
        notes.background.tasks.clear()
        notes.cache.clear()


class Round:
    """The dependencies of one route. The `required` ones are the app's and its routers'.

    The `last` question is asked only if the endpoint gets as far as `ask_the_last`.
    """

    def __init__(
        self,
        path: str,
        app: Any,
        required: Sequence[Any],
        questions: Sequence[Asked],
        last: Asked | None = None,
    ) -> None:
        def taking(*questions: Asked) -> dict[Asked, APIRoute]:
            return {one: APIRoute(path, lambda value=one.depends: None) for one in questions}

        self._required = APIRoute(path, lambda: None, dependencies=required) if required else None
        self._questions, self._last = taking(*questions), taking(last) if last else {}
        everything = [*required, *(question.depends for question in questions)]
        self._whole: Any = APIRoute(path, lambda: None, dependencies=everything)
        self._app = app

    async def ask(self, request: Request, notes: Notes) -> None:
        """Raises what a required dependency raises. What is `yield`ed closes with the request."""
        body: object = None
        try:
            if self._whole.body_field:
                body = await _body(request)
        except problems.REFUSALS as error:  # held back, so that a stranger hears 401 first
            body = error
        if self._required:
            await self._solve(self._required, request, notes, body)
        await self._note(self._questions, request, notes, body)
        notes.unfinished = self if self._last else None

    async def finish(self, request: Request, notes: Notes) -> None:
        await self._note(self._last, request, notes, None)

    async def _note(
        self, questions: dict[Asked, APIRoute], request: Request, notes: Notes, body: object
    ) -> None:
        for question, route in questions.items():
            try:
                notes.values[question] = (await self._solve(route, request, notes, body))["value"]
            except Exception as error:
                notes.errors[question] = error

    async def _solve(
        self, route: APIRoute, request: Request, notes: Notes, body: object
    ) -> dict[str, Any]:
        if isinstance(body, Exception) and route.body_field:
            raise body
        return await solver.solve(
            route.dependant,
            request,
            self._app,
            request.scope[solver.OF_THE_REQUEST],
            body=body,
            response=notes.response,
            background_tasks=notes.background,
            dependency_cache=notes.cache,
            embed_body_fields=self._whole._embed_body_fields,
        )


async def _body(request: Request) -> object:
    """For `Body` and `Form` parameters alike, or one would get its default instead."""
    if reading.media_type(request) in forms.FORMS:
        return await request.scope[solver.UNTIL_SENT].enter_async_context(request.form())
    if not (body := await request.body()):
        return {}  # as a start reads it
    return reading.parsed(body)[1] if reading.is_json(request) else body
