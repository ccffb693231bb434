"""The class of our routes: what FastAPI documents of them, and how it serves them."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from fastapi import Request, Response, params
from fastapi.routing import APIRoute
from starlette.routing import Match
from starlette.types import Message, Receive, Scope, Send

from ..plumbing.solver import STACKS
from ..tasks.service import Service
from . import edge, problems, reading, responses
from .asking import Notes, Round
from .checks import Question
from .prefixes import walk
from .schema_names import renamed

_UNSENT = "longtasks.unsent"


class Refused(Exception):
    """Tells the dependencies that `yield` of a refusal, without waking an exception handler."""


@dataclass(slots=True)
class _Sender:
    """If a dependency raises as it closes, FastAPI answers, and what we held back is dropped."""

    scope: Scope
    send: Send

    def __call__(self, message: Message) -> Awaitable[None]:
        self.scope.pop(_UNSENT, None)
        return self.send(message)


class Route(APIRoute):
    service: ClassVar[Service]
    documented: ClassVar[Sequence[params.Depends]]  # the host's, for OpenAPI and for the lifespan
    questions: ClassVar[Sequence[Question]]
    last_question: ClassVar[Callable[[Request], Question | None]]

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        options = _with_our_defaults(options)
        self._endpoint, self._options = endpoint, options
        dependencies = [*self.documented, *(options.get("dependencies") or ())]
        shown: dict[str, Any] = options | {"dependencies": dependencies}
        if options.get("include_in_schema", True):
            endpoint, shown["response_model"] = renamed(endpoint, options["response_model"])
        super().__init__(path, endpoint, **shown)
        self._ending = path.rpartition("}")[2]

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        """Most requests that are another route's are told by their ending, which is far quicker."""
        return super().matches(scope) if scope["path"].endswith(self._ending) else (Match.NONE, {})

    @functools.cached_property
    def bare(self) -> APIRoute:
        """Without any of the host's dependencies."""
        return APIRoute(self.path, self._endpoint, **self._options)

    @functools.cached_property
    def _now(self) -> reading.Handler:
        """Answers while the host's dependencies are open."""
        handler = self._endpoint
        if _needs_fastapi(handler, self._options):
            handler = self.bare.get_route_handler()
            if self.bare.body_field:
                handler = reading.with_checked_body(self.service, handler)
        return edge.guarded(handler)

    @functools.cached_property
    def _later(self) -> reading.Handler:
        """For a request with nothing open: it waits for the store once FastAPI has let go of it.

        The collector's time grows with the square of the objects that each waiting request holds.
        """
        if _needs_fastapi(endpoint := self._endpoint, self._options):
            return self._now

        async def defer(request: Request) -> Response:
            return responses.Later(endpoint, request)

        return edge.guarded(defer)

    def get_route_handler(self) -> reading.Handler:
        """FastAPI calls this once for each place where the host has included the router."""
        last_of = type(self).last_question
        rounds: dict[Question | None, Round | None] = {}

        async def handle(request: Request) -> Response:
            if edge.is_from_another_site(request, self.service):
                return await edge.refuse_another_site(request)
            if (last := last_of(request)) not in rounds:
                rounds[last] = self._round(request, last)
            if its_round := rounds[last]:
                return await self._after(its_round, request)
            return _held_back(request, await self._later(request))

        return handle

    async def _after(self, its_round: Round, request: Request) -> Response:
        request, notes = await reading.replayable(request, self.service), Notes()
        request.scope[problems.NOTES] = notes
        try:
            await its_round.ask(reading.copy_of(request), notes)
        except problems.REFUSALS as error:
            if problems.is_for_the_host(request, error):
                raise
            response = problems.as_problem(error)
        else:
            response = await (self._later if notes.leave_nothing(request) else self._now)(request)
        response.raw_headers += notes.headers
        if response.status_code >= 400:
            request.scope[_UNSENT] = response
            raise Refused(f"The request was answered with {response.status_code}.")
        response = _held_back(request, response)
        response.background = notes.background
        return response

    def _round(self, request: Request, last: Question | None) -> Round | None:
        """None if the host has no dependency at all on this route."""
        places = [
            included
            for _, included in walk(request.app.routes)
            if included.original_route is self and included.matches(request.scope)[0] != Match.NONE
        ]
        required = [
            dependency
            for place in places
            for dependency in place.dependencies[: len(place.dependencies) - len(self.dependencies)]
        ]
        if not (required or self.questions or last):
            return None
        return Round(places[0].path or "", request.app, required, self.questions, last)

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            with contextlib.suppress(Refused):
                await super().handle(scope, receive, _Sender(scope, send))
            if _UNSENT in scope:
                for key in STACKS:  # closed by now, and of no use to a request that waits
                    scope.pop(key, None)
                await scope.pop(_UNSENT)(scope, receive, send)
        finally:
            scope.pop(problems.NOTES, None)  # their errors point back at the scope


def route_class(
    service: Service,
    questions: Sequence[Question],
    *documented: Question | None,
    last: Callable[[Request], Question | None] = lambda _: None,
) -> type[Route]:
    """`questions` are the host's dependencies that every request is put to, in order."""
    depends = [question.depends for question in documented if question]
    members = {"service": service, "questions": questions, "last_question": last}
    return type("Route", (Route,), members | {"documented": depends})


def _held_back(request: Request, response: Response) -> Response:
    """A slow answer is sent once FastAPI is done, so that it keeps no database session, say."""
    if not isinstance(response, responses.Slow):
        return response
    request.scope[_UNSENT] = response
    return responses.Nothing()


def _needs_fastapi(endpoint: Callable[..., Any], options: dict[str, Any]) -> bool:
    """The busiest endpoints read their own parameters, and leave FastAPI nothing to do."""
    if "sentry_sdk" in sys.modules:  # it finds a request's whole name only in FastAPI's handler
        return True
    signature = inspect.signature(endpoint)
    answers_itself = signature.return_annotation is Response and not options.get("dependencies")
    return not (answers_itself and signature.parameters.keys() == {"request"})


def _with_our_defaults(options: dict[str, Any]) -> dict[str, Any]:
    """The host's way to make an operation's id may need what our routes lack, such as a tag."""
    return options | {
        "generate_unique_id_function": lambda route: f"longtasks_{route.name}",
        "responses": problems.PROBLEMS | (options.get("responses") or {}),
    }
