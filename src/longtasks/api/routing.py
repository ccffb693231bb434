"""The class of our routes: what FastAPI documents of them, and how it serves them."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar, get_args

from fastapi import Body, Request, Response, params
from fastapi.datastructures import DefaultPlaceholder
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.routing import Match
from starlette.types import Receive, Scope, Send

from ..plumbing import schemas
from ..tasks.service import Service
from . import edge, problems, reading, responses
from .asking import Notes, Nothing, Refused, Round
from .checks import Question
from .prefixes import walk

SCHEMA_PREFIX = "LongTasks"
# A host's model with one of these names gets another, so that ours never change.
OUR_SCHEMAS = {
    *("Affected", "Alert", "AttemptView", "BulkFilter", "Children", "DashboardLink"),
    *("Durations", "Error", "ErrorGroup", "File", "Fired", "Health", "History", "Job"),
    *("JobProblem", "LastError", "ListedStep", "Minute", "Page", "Point", "Progress"),
    *("QueueState", "QueueStats", "RetryFrom", "Run", "Searched", "SignedUrls", "StartAny"),
    *("Stats", "StepPage", "Task", "TaskMaybeNull", "TaskPage", "TaskTypeView", "Terms"),
    *("Times", "TypeChange", "TypeHistory", "Wait", "WhyQueued", "WorkerView"),
}
_UNSENT = "longtasks.unsent"


class Route(APIRoute):
    service: ClassVar[Service]
    documented: ClassVar[Sequence[params.Depends]]  # the host's, for OpenAPI and for the lifespan
    questions: ClassVar[Callable[[Request], tuple[Question, ...]]]

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        options = _with_our_defaults(options)
        self._endpoint, self._options = endpoint, options
        dependencies = [*self.documented, *(options.get("dependencies") or ())]
        shown: dict[str, Any] = options | {"dependencies": dependencies}
        if _takes_only_the_request(endpoint, options):
            endpoint = _deferred(endpoint)
        if options.get("include_in_schema", True):
            endpoint, shown["response_model"] = _renamed(endpoint, options["response_model"])
        super().__init__(path, endpoint, **shown)

    @functools.cached_property
    def bare(self) -> APIRoute:
        """Without any of the host's dependencies."""
        return APIRoute(self.path, self._endpoint, **self._options)

    def get_route_handler(self) -> reading.Handler:
        """FastAPI calls this once for each place where the host has included the router."""
        plain = self._guarded(super().get_route_handler(), self)
        bare = functools.cache(self._bare_handler)
        questions_of, service = type(self).questions, self.service
        rounds: dict[tuple[Question, ...], Round | None] = {}

        async def handle(request: Request) -> Response:
            if (questions := questions_of(request)) not in rounds:
                rounds[questions] = self._round(request, questions)
            if not (its_round := rounds[questions]):
                return await plain(request)
            if edge.is_from_another_site(request, service):
                return await bare()(request)  # which refuses it
            ours, theirs = await reading.read_twice(request, service)
            notes = Notes.begin(request.scope, theirs)
            try:
                await its_round.ask(notes)
            except problems.REFUSALS as error:
                if problems.is_for_the_host(request, error):
                    raise
                response = problems.as_problem(error)
            else:
                response = await bare()(ours)
            response.raw_headers += notes.headers
            if response.status_code >= 400:
                request.scope[_UNSENT] = response
                raise Refused(f"The request was answered with {response.status_code}.")
            if isinstance(response, responses.Slow):  # it must not keep a database session, say
                request.scope[_UNSENT], response = response, Nothing()
            response.background = notes.background
            return response

        return handle

    def _bare_handler(self) -> reading.Handler:
        if _takes_only_the_request(self._endpoint, self._options):
            return edge.guarded(self.service, self._endpoint)
        return self._guarded(self.bare.get_route_handler(), self.bare)

    def _guarded(self, handler: reading.Handler, route: APIRoute) -> reading.Handler:
        if route.body_field:
            handler = reading.with_checked_body(self.service, handler)
        return edge.guarded(self.service, handler)

    def _round(self, request: Request, questions: Sequence[Question]) -> Round | None:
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
        if not (required or questions):
            return None
        askers = [question.asker for question in questions]
        return Round(places[0].path or "", required, askers, request.app)

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            with contextlib.suppress(Refused):
                await super().handle(scope, receive, send)
            if _UNSENT in scope:
                await scope.pop(_UNSENT)(scope, receive, send)
        finally:
            scope.pop(problems.NOTES, None)  # they point back at the scope, and hold the body


def route_class(
    service: Service,
    questions: Callable[[Request], tuple[Question, ...]],
    *documented: Question | None,
) -> type[Route]:
    """`questions` gives the host's dependencies that a request is put to, in order."""
    depends = [question.depends for question in documented if question]
    return type(
        "Route", (Route,), {"service": service, "questions": questions, "documented": depends}
    )


def _takes_only_the_request(endpoint: Callable[..., Any], options: dict[str, Any]) -> bool:
    """The busiest endpoints read their own parameters, and leave FastAPI nothing to do."""
    signature = inspect.signature(endpoint)
    answers_itself = signature.return_annotation is Response and not options.get("dependencies")
    return answers_itself and signature.parameters.keys() == {"request"}


def _deferred(endpoint: reading.Handler) -> reading.Handler:
    """It waits for the store only once FastAPI has let go of what it needed to call it.

    The collector walks all that waiting requests hold, which takes a fifth of a poll's time.
    """

    @functools.wraps(endpoint)
    async def defer(request: Request) -> Response:
        return responses.Later(endpoint, request)

    return defer


def _with_our_defaults(options: dict[str, Any]) -> dict[str, Any]:
    """The host's way to make an operation's id may need what our routes lack, such as a tag."""
    return options | {
        "generate_unique_id_function": lambda route: f"longtasks_{route.name}",
        "responses": problems.PROBLEMS | (options.get("responses") or {}),
    }


def _renamed(endpoint: Callable[..., Any], answer: Any) -> tuple[Callable[..., Any], Any]:
    """An endpoint and its response model, with schemas whose names cannot clash with the host's."""
    signature = inspect.signature(endpoint)
    if isinstance(answer, DefaultPlaceholder):
        answer = signature.return_annotation
    answer = None if answer in (None, Response, signature.empty) else _apart(answer)
    parameters = [_as_body(parameter) for parameter in signature.parameters.values()]
    if parameters == list(signature.parameters.values()):
        return endpoint, answer

    @functools.wraps(endpoint)
    async def renamed(**arguments: Any) -> Any:
        return await endpoint(**arguments)

    renamed.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return renamed, answer


def _as_body(parameter: inspect.Parameter) -> inspect.Parameter:
    parts = (parameter.annotation, *get_args(parameter.annotation))
    marker = next((p for p in parts if isinstance(p, (params.Param, params.Body))), None)
    if not marker and any(inspect.isclass(p) and issubclass(p, BaseModel) for p in parts):
        marker = Body()
    if not isinstance(marker, params.Body):
        return parameter
    return parameter.replace(annotation=Annotated[_apart(parameter.annotation), marker])


def _apart(kind: Any) -> Any:
    return schemas.renamed(kind, _schema_name)


def _schema_name(module: str, name: str) -> str:
    """Pydantic shows the module only where two names clash. Ours is private, so it is left out."""
    if module.partition(".")[0] == "longtasks":
        return SCHEMA_PREFIX + name
    return f"{module}.{SCHEMA_PREFIX}{'App' if name in OUR_SCHEMAS else ''}{name}"
