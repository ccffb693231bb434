"""Spans, log records and error reports, with the real OpenTelemetry SDK, structlog and Sentry."""

import io
import json
import logging
import threading
import traceback
from pathlib import Path

import pytest
import structlog
from opentelemetry import trace
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from longtasks import Context, InvalidInput, telemetry
from longtasks.testing import isolated
from longtasks.worker import attempt

from .apps.work import EXECUTORS
from .conftest import postgres_only, serving, sqlite_only
from .support.waiting import eventually, reaches
from .worker.conftest import observed as observed

each_executor = pytest.mark.parametrize("executor", EXECUTORS)


@pytest.fixture
def spans(monkeypatch):
    """Gives the finished spans of a name."""
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    return lambda name: [span for span in exporter.get_finished_spans() if span.name == name]


@sqlite_only
async def test_each_attempt_has_a_span_linked_to_the_start_in_the_request(tasks, spans):
    @tasks.task(expose=True, retries=1, retry_delay=0)
    def flaky(ctx: Context) -> None:
        trace.get_tracer("test").start_span("inside").end()
        if ctx.attempt == 1:
            raise OSError

    async with serving(tasks) as client:
        task = (await client.post("/tasks/flaky?wait=30")).json()
    (sent,), processed = spans("send flaky"), spans("process flaky")
    assert sent.parent and sent.kind is trace.SpanKind.PRODUCER
    assert [(s.attributes["longtasks.attempt"], s.status.is_ok) for s in processed] == [
        (1, False),
        (2, True),
    ]
    assert [span.attributes.get("error.type") for span in processed] == ["OSError", None]
    for span in sent, *processed:
        operation = span.name.split()[0]
        assert {k: v for k, v in span.attributes.items() if k.startswith("messaging.")} == {
            "messaging.system": "longtasks",
            "messaging.operation.name": operation,
            "messaging.operation.type": operation,
            "messaging.destination.name": "flaky",
            "messaging.message.id": task["id"],
        }
    for span in processed:
        assert span.kind is trace.SpanKind.CONSUMER
        assert [link.context.span_id for link in span.links] == [sent.context.span_id]
    assert [s.parent.span_id for s in spans("inside")] == [s.context.span_id for s in processed]


@postgres_only
async def test_a_batch_and_a_refused_start_have_spans(tasks, spans):
    @tasks.task
    def double(n: int) -> None: ...

    await double.enqueue_many([{"n": 1}, {"n": 2}])
    with pytest.raises(InvalidInput):
        double.enqueue_sync("two")
    batch, refused = (span.attributes for span in spans("send double"))
    assert (batch["messaging.batch.message_count"], batch.get("messaging.message.id")) == (2, None)
    assert f"{batch['server.address']}:{batch['server.port']}" in tasks.settings.database_url
    assert refused["error.type"].startswith("longtasks.errors.")


@sqlite_only
@each_executor
def test_spans_and_logs_tell_of_waits_steps_retries_and_timeouts(observed, executor, spans, caplog):
    with isolated(observed.tasks) as kit:
        look = observed.look[executor].enqueue_sync()
        observed.nap[executor].options(retries=1).enqueue_sync()
        observed.order[executor].enqueue_sync("later")
        observed.order[executor].enqueue_sync("refuse")
        kit.advance("2h")
        observed.hang[executor].options(timeout="50ms").enqueue_sync()
        kit.drain()
        (current,) = spans(f"process look_{executor}")
        assert look.result_sync()["span"] == trace.format_span_id(current.context.span_id)

    def told(name):
        found = (span.attributes for span in spans(f"process {name}_{executor}"))
        return [(one["longtasks.outcome"], one.get("error.type")) for one in found]

    assert told("nap") == [("waiting", None), *[("failed", "tests.apps.observed.OutOfStock")] * 2]
    assert set(told("order")) == {("retry", None), ("failed", "longtasks.errors.TaskError")}
    assert told("hang") == [("timeout", "TimeoutError")]
    (event,) = spans(f"process nap_{executor}")[-1].events
    assert "raise OutOfStock" in event.attributes["exception.stacktrace"]
    logged = [(r.levelname, r.exc_info[0].__name__) for r in caplog.records]
    assert logged == [("WARNING", "OutOfStock"), ("ERROR", "OutOfStock"), ("ERROR", "TimeoutError")]
    assert traceback.extract_tb(caplog.records[1].exc_info[2])[-1].name == "reserve"


@sqlite_only
async def test_no_tracing_runs_on_the_stores_thread(observed, work, spans, monkeypatch, caplog):
    threads = []

    class Noting(SpanProcessor):
        def on_start(self, span, parent_context=None):
            threads.append(threading.get_ident())

        def on_end(self, span):
            threads.append(threading.get_ident())
            if span.name == "process look_thread":
                raise OSError("a broken processor")

    trace.get_tracer_provider().add_span_processor(Noting())
    monkeypatch.setattr(attempt, "ABANDON_AFTER", 0.05)
    work.tasks.on("started")(hook := lambda task: threads.append(threading.get_ident()))
    try:
        async with work.tasks:
            stores = [await work.tasks._service.store.thread.run(_thread_id)]
            await reaches(await work.stubborn.options(timeout="20ms").enqueue("deaf"), "failed")
            await eventually(lambda: spans("process stubborn"))
            work.release("deaf")
    finally:
        work.tasks._service.hooks["started"].remove(hook)
    async with observed.tasks:
        stores.append(await observed.tasks._service.store.thread.run(_thread_id))
        assert stores[0] not in threads
        threads.clear()
        for executor in EXECUTORS:
            await (await observed.look[executor].enqueue()).result()
        canceled = await observed.hang["async"].enqueue()
        await eventually(lambda: len(threads) == 15)
        await canceled.cancel()
        await reaches(canceled, "canceled")
        await reaches(await observed.die.enqueue(), "failed")
    assert len(threads) == 20 and stores[1] not in threads
    assert spans("process hang_async")[0].status.is_ok
    errors = [record.getMessage() for record in caplog.records if record.levelname == "ERROR"]
    assert len(errors) == 3 and "timeout" in errors[0] and "by a crash" in errors[2]
    assert "a broken processor" in caplog.text


async def _thread_id():
    return threading.get_ident()


@sqlite_only
async def test_a_task_that_crashes_have_failed_is_logged_as_one_error(work, caplog):
    async with work.tasks:
        task = await reaches(await work.exit_child.enqueue(), "failed")
    *crashes, last = [r for r in caplog.records if getattr(r, "task_id", None) == task.id]
    assert [record.levelname for record in crashes] == ["WARNING"] * task.interruptions
    assert (last.levelname, last.exc_info[1].code) == ("ERROR", "interrupted")
    assert task.error.message in last.getMessage()


@sqlite_only
async def test_log_records_carry_the_task_id_and_no_escape_codes(tasks, caplog):
    log = logging.getLogger("host")
    caplog.handler.addFilter(telemetry.add_task_id)

    @tasks.task
    def noisy() -> None:
        log.warning("inside")
        log.warning("its own", extra={"task_id": "mine"})
        raise OSError("\x1b[31m\nERROR forged")

    async with tasks:
        task = await reaches(await noisy.enqueue(), "failed")
        log.warning("outside")
    assert [record.task_id for record in caplog.records] == [task.id, "mine", task.id, None]
    printed = logging.Formatter().format(caplog.records[2])
    assert printed.count("OSError: \\x1b[31m\n  ERROR forged") == 2
    assert "\x1b" not in printed


@sqlite_only
async def test_a_childs_records_reach_the_workers_handlers(observed, caplog, capfd, monkeypatch):
    caplog.set_level(logging.INFO, "shop")
    handler = logging.StreamHandler(rendered := io.StringIO())
    renderer = structlog.processors.JSONRenderer()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=renderer))
    monkeypatch.setattr(observed.log, "handlers", [handler])
    async with observed.tasks:
        handle = await observed.speak.enqueue()
        await handle.result()
    counted, _, failed = records = [record for record in caplog.records if record.name == "shop"]
    assert [record.task_id for record in records] == [handle.id] * 3
    assert (counted.getMessage(), counted.shelf, counted.funcName) == (
        "3 kettles",
        {"row": 1},
        "speak",
    )
    assert json.loads(rendered.getvalue().splitlines()[1]) == {"event": "counted", "kettles": 3}
    text = "".join(traceback.format_exception(*failed.exc_info))
    assert "KeyError: 'pot'\n\nThe above exception was the direct cause" in text
    assert text.endswith("from error\ntests.apps.observed.OutOfStock: no pot\n")
    assert capfd.readouterr().err == "from a fork\n"


@sqlite_only
@pytest.mark.parametrize(
    ("where", "logs", "no_handlers"),
    [
        ("everywhere", "", ""),
        ("everywhere", "1", ""),
        ("everywhere", "1", "1"),
        ("worker", "1", ""),
    ],
)
def test_sentry_gets_one_event_for_each_final_failure(launch, where, logs, no_handlers):
    env = {"WHERE": where, "LOGS": logs, "NO_HANDLERS": no_handlers}
    program = launch.python("-m", "tests.apps.reported", env=env)
    assert program.wait(100) == 0
    events = [json.loads(line) for line in Path("events.log").read_text().splitlines()]
    for executor in EXECUTORS:
        owned, plain = [e for e in events if e["tags"].get("task_name") == f"order_{executor}"]
        cause, error = owned["exception"]["values"]
        assert (owned["level"], cause["type"], error["type"]) == ("error", "KeyError", "OutOfStock")
        frame = error["stacktrace"]["frames"][-1]
        assert (frame["function"], frame["module"]) == ("reserve", "tests.apps.observed")
        assert (owned["tags"]["shop"], plain.get("user")) == ("main", None)
        if where == "everywhere" or executor != "process":
            assert (owned["user"], owned["tags"]["hook"]) == ({"id": executor}, f"order_{executor}")
    (host,) = [event for event in events if event.get("message") == "The host is done."]
    assert (host.get("user"), host["tags"]) == (None, {"shop": "main"})
    assert len(events) == 7 + bool(logs)
    assert program.output.count("The shelf is empty.") == 1


NAMED_BY_SENTRY = """
import sentry_sdk
from fastapi import FastAPI
from fastapi.testclient import TestClient
from longtasks import LongTasks

class Printing(sentry_sdk.Transport):
    def capture_envelope(self, envelope):
        if event := envelope.get_event():
            print("Named", event["transaction"])

sentry_sdk.init("http://key@127.0.0.1/1", transport=Printing)
tasks, app = LongTasks(), FastAPI()
app.include_router(tasks.router(), prefix="/api")

@app.middleware("http")
async def complain(request, call_next):
    response = await call_next(request)
    sentry_sdk.capture_message("It was slow.")
    return response

with TestClient(app) as client:
    assert client.get("/api/tasks/unknown").status_code == 404
"""


@sqlite_only
def test_sentry_names_a_poll_with_the_routers_prefix(launch):
    program = launch.python("-c", NAMED_BY_SENTRY)
    assert program.wait(60) == 0
    assert "Named /api/tasks/{id}" in program.output
