"""Spans for starts and attempts, as OpenTelemetry's messaging conventions have them.

Starting or ending one calls the host's sampler and processors, so never do it on the store's loop.
"""

import contextlib
import functools
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar
from urllib.parse import urlsplit

from opentelemetry import context, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ..model.endings import Ending
from ..model.records import Claim
from .definition import Definition
from .service import Service

_propagator = TraceContextTextMapPropagator()


class _Started(Protocol):
    @property
    def id(self) -> str: ...


P = ParamSpec("P")
S = TypeVar("S", bound=Sequence[_Started])
_Start = Callable[Concatenate[Service, Definition, P], Coroutine[Any, Any, S]]


def traceparent() -> str | None:
    """Names the current span."""
    if not trace.get_current_span().get_span_context().is_valid:
        return None
    carrier: dict[str, str] = {}
    _propagator.inject(carrier)
    return carrier["traceparent"]


def continue_from(traceparent: str) -> None:
    """Makes another process's span the current one."""
    context.attach(_propagator.extract({"traceparent": traceparent}))


def tracer() -> trace.Tracer | None:
    """None until the host sets up tracing: even a no-op span costs a tenth of a small task."""
    return _tracer_of(trace.get_tracer_provider())


@functools.lru_cache(maxsize=1)
def _tracer_of(provider: trace.TracerProvider) -> trace.Tracer | None:
    is_unset = isinstance(provider, trace.ProxyTracerProvider)
    return None if is_unset else provider.get_tracer("longtasks")


@functools.lru_cache(maxsize=1)
def _tracer_in(millisecond: int) -> trace.Tracer | None:
    """Asking reads the environment, so a burst of starts asks once in each millisecond."""
    return tracer()


def _attributes(service: Service, operation: str, name: str) -> dict[str, str | int]:
    """The task type is the destination."""
    attributes: dict[str, str | int] = {
        "messaging.system": "longtasks",
        "messaging.operation.name": operation,
        "messaging.operation.type": operation,
        "messaging.destination.name": name,
    }
    with contextlib.suppress(ValueError):  # a URL with several hosts has no one port
        if (server := urlsplit(service.settings.database_url)).hostname:
            attributes |= {"server.port": server.port or 5432, "server.address": server.hostname}
    return attributes


def sends(start: _Start[P, S]) -> _Start[P, S]:
    """Puts the function that starts tasks in a span, to which their attempts then link."""

    async def within(span: trace.Span, starting: Awaitable[S]) -> S:
        with trace.use_span(span, True, record_exception=False, set_status_on_exception=False):
            try:
                started = await starting
            except Exception as error:
                _mark_failed(span, error)
                raise
            if len(started) == 1:
                span.set_attribute("messaging.message.id", started[0].id)
            else:
                span.set_attribute("messaging.batch.message_count", len(started))
            return started

    @functools.wraps(start)
    def send(
        service: Service, definition: Definition, /, *args: P.args, **kwargs: P.kwargs
    ) -> Coroutine[Any, Any, S]:
        if not (spans := _tracer_in(time.monotonic_ns() // 10**6)):
            return start(service, definition, *args, **kwargs)
        attributes = _attributes(service, "send", definition.name)
        kind = trace.SpanKind.PRODUCER
        span = spans.start_span(f"send {definition.name}", kind=kind, attributes=attributes)
        return within(span, start(service, definition, *args, **kwargs))

    return send


def start_span(tracer: trace.Tracer, service: Service, claim: Claim) -> trace.Span:
    """It becomes the current one. It is linked to the start, since it may come days later."""
    origin = trace.get_current_span(_propagator.extract({"traceparent": claim.trace or ""}))
    span = tracer.start_span(
        f"process {claim.name}",
        context=context.Context(),
        kind=trace.SpanKind.CONSUMER,
        links=[trace.Link(origin.get_span_context())] if claim.trace else [],
        attributes={
            **_attributes(service, "process", claim.name),
            "messaging.message.id": claim.id,
            "longtasks.task.name": claim.name,
            "longtasks.attempt": claim.attempt,
        },
    )
    context.attach(trace.set_span_in_context(span))
    return span


def end_span(span: trace.Span, ending: Ending, error: BaseException | None) -> None:
    span.set_attribute("longtasks.outcome", ending.outcome.value)
    if error is not None:
        _mark_failed(span, error)
    span.end()


def _mark_failed(span: trace.Span, error: BaseException) -> None:
    name = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    span.set_attribute("error.type", name)
    span.set_status(trace.StatusCode.ERROR, name)
    span.record_exception(error)
