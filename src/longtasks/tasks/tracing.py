"""A span for each attempt."""

import contextvars

from opentelemetry import context, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ..model.endings import Ending
from ..model.records import Claim
from ..model.states import FAILURES

_propagator = TraceContextTextMapPropagator()


def traceparent() -> str | None:
    """Names the span that is starting a task."""
    if not trace.get_current_span().get_span_context().is_valid:
        return None
    carrier: dict[str, str] = {}
    _propagator.inject(carrier)
    return carrier["traceparent"]


def tracer() -> trace.Tracer | None:
    """None until the host sets up tracing: even a no-op span costs a tenth of a small task."""
    provider = trace.get_tracer_provider()
    return (
        None if isinstance(provider, trace.ProxyTracerProvider) else trace.get_tracer("longtasks")
    )


def start_span(tracer: trace.Tracer, claim: Claim, within: contextvars.Context) -> trace.Span:
    """Linked to the request and not its child, since the attempt may come days later."""
    origin = trace.get_current_span(_propagator.extract({"traceparent": claim.trace or ""}))
    span = tracer.start_span(
        f"process {claim.name}",
        context=context.Context(),
        kind=trace.SpanKind.CONSUMER,
        links=[trace.Link(origin.get_span_context())] if claim.trace else [],
        attributes={
            "messaging.system": "longtasks",
            "messaging.message.id": claim.id,
            "longtasks.task.name": claim.name,
            "longtasks.attempt": claim.attempt,
        },
    )
    within.run(context.attach, trace.set_span_in_context(span))
    return span


def end_span(span: trace.Span, ending: Ending) -> None:
    span.set_attribute("longtasks.outcome", ending.outcome.value)
    if ending.crashed or ending.outcome in FAILURES:
        span.set_status(trace.StatusCode.ERROR, ending.outcome.value)
    span.end()
