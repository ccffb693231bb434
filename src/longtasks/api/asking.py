"""Having FastAPI resolve the host's dependencies, where a refusal need not end the request.

An admin need not pass `user`, and a client need not pass `admin`. But a dependency that raises ends
FastAPI's route. So they are the dependencies of a route with an empty endpoint, which notes how
each one answers. Our own endpoint runs afterwards, and reads the notes.
"""

import contextlib
import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from fastapi import BackgroundTasks, Depends, Request, Response, params
from fastapi.routing import APIRoute, request_response
from starlette.types import Receive, Scope, Send

from . import problems, reading

# Where in a request's scope FastAPI keeps what its dependencies have `yield`ed.
STACKS = "fastapi_inner_astack", "fastapi_function_astack"


class Refused(Exception):
    """Tells the dependencies that `yield` of a refusal, without waking an exception handler."""


class Nothing(Response):
    """Sends nothing, so that FastAPI runs its background tasks and closes what was `yield`ed."""

    def __init__(self, background: BackgroundTasks | None = None) -> None:
        self.status_code, self.raw_headers, self.background = 200, [], background

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self.background:
            await self.background()


@dataclass(slots=True)
class Notes:
    """What the host's dependencies have done in one request."""

    request: Request  # each round of them gets a copy, so that it may read the body
    values: dict["Asker", Any] = field(default_factory=dict)
    errors: dict["Asker", Exception] = field(default_factory=dict)
    headers: list[tuple[bytes, bytes]] = field(default_factory=list)
    background: BackgroundTasks | None = None
    passed: bool = False  # whether the required dependencies have let the request in
    asking: "Asker | None" = None

    @classmethod
    def begin(cls, request: Request) -> "Notes":
        notes = request.scope[problems.NOTES] = cls(request)
        return notes


class Asker:
    """One dependency, between two of ours that note its turn and its value."""

    def __init__(self, dependency: params.Depends) -> None:
        async def its_turn(request: Request) -> None:
            request.scope[problems.NOTES].asking = self

        async def answered(
            request: Request, response: Response, tasks: BackgroundTasks, value: Any = dependency
        ) -> Response:
            notes: Notes = request.scope[problems.NOTES]
            notes.values[self], notes.headers, notes.background = value, response.raw_headers, tasks
            return Nothing()

        self.its_turn, self.answered = its_turn, answered
        self._alone: dict[tuple[object, ...], Round] = {}

    async def answer(self, request: Request) -> Any:
        """Returns or raises as the dependency did. It is asked now if its turn never came."""
        notes: Notes = request.scope[problems.NOTES]
        if self not in notes.values and self not in notes.errors:
            key = (request.app, *request.path_params)
            if key not in self._alone:
                path = "".join(f"/{{{name}}}" for name in request.path_params) or "/"
                self._alone[key] = Round(path, (), [self], request.app)
            await self._alone[key].ask_apart(notes)
        if self in notes.errors:
            raise notes.errors[self]
        return notes.values[self]


class Round:
    """Dependencies that share one cache. The `required` ones are the app's and its routers'."""

    def __init__(
        self, path: str, required: Sequence[Any], askers: Sequence[Asker], app: Any
    ) -> None:
        # FastAPI goes on past a dependency that lacks a parameter, and forgets that if a later one
        # raises. But it calls this function only if all that it depends on have passed.
        async def passed(
            request: Request, response: Response, background: BackgroundTasks, **_: Any
        ) -> None:
            notes: Notes = request.scope[problems.NOTES]
            notes.passed, notes.headers, notes.background = True, response.raw_headers, background

        *own, _ = inspect.signature(passed).parameters.values()
        passed.__signature__ = inspect.Signature([*own, *map(_parameter, enumerate(required))])  # type: ignore[attr-defined]

        async def dependencies() -> Response:
            return Nothing()

        # Each step costs as much as a tenth of a poll. FastAPI calls an endpoint only if all have
        # passed, so it can take the answer only where there is no other.
        steps = [step for asker in askers for step in (asker.its_turn, asker.answered)][1:]
        self._askers, self._requires = askers, bool(required)
        endpoint = steps.pop() if len(askers) == 1 else dependencies
        self._handler: reading.Handler = APIRoute(
            path,
            endpoint,
            dependencies=list(map(Depends, [passed, *steps] if required else steps)),
            dependency_overrides_provider=app if hasattr(app, "dependency_overrides") else None,
        ).get_route_handler()

    async def ask(self, notes: Notes) -> None:
        """Raises what a required dependency raises. What is `yield`ed closes with the request."""
        notes.passed, notes.asking = not self._requires, next(iter(self._askers), None)
        try:
            await self._handler(reading.copy_of(notes.request))
        except Exception as error:
            if not (notes.passed and notes.asking):
                raise
            if notes.asking not in notes.values:
                notes.errors[notes.asking] = error

    def is_over(self, notes: Notes) -> bool:
        """Whether all have answered, and none has left anything to run or to close."""
        return len(notes.values) + len(notes.errors) == len(self._askers) and not (
            (notes.background and notes.background.tasks)
            or any(notes.request.scope[key]._exit_callbacks for key in STACKS)
        )

    async def ask_apart(self, notes: Notes) -> None:
        """As a request of its own, which is over when this returns."""

        async def ask(request: Request) -> Response:
            apart = Notes.begin(request)
            await self.ask(apart)
            notes.values |= apart.values
            notes.errors |= apart.errors
            notes.headers += apart.headers
            if apart.errors:
                raise Refused
            return Nothing(background=apart.background)

        async def no_send(message: object) -> None: ...

        copy = reading.copy_of(notes.request)
        with contextlib.suppress(Refused):
            await request_response(ask)(dict(copy.scope), copy.receive, no_send)


def _parameter(numbered: tuple[int, Any]) -> inspect.Parameter:
    number, dependency = numbered
    place = "default" if isinstance(dependency, params.Depends) else "annotation"
    return inspect.Parameter(f"_{number}", inspect.Parameter.KEYWORD_ONLY, **{place: dependency})
