"""The routes under /ops that give figures and act on many tasks."""

import json
from collections import Counter, defaultdict
from datetime import datetime
from types import SimpleNamespace
from typing import Any

from fastapi import APIRouter, Depends, Response
from pydantic import BaseModel, Field, field_validator

from ..durations import utc
from ..errors import InvalidInput, Unavailable
from ..service import Service
from ..store import control, gates, stats, workers
from ..store.sql import Turn
from ..tasktypes import Definition
from ..values import FINISHED, UNFINISHED, WEBHOOK, Name, TaskFilter
from ..views import Page
from .answers import Answers
from .auth import Auth


class QueueStats(BaseModel):
    name: str
    paused: bool
    counts: dict[str, int]
    waiting_seconds: float = Field(description="How long its oldest queued task has been due.")


class Minute(BaseModel):
    at: datetime
    succeeded: int
    failed: int


class Stats(BaseModel):
    counts: dict[str, int] = Field(description="Stored tasks, by status.")
    types: dict[str, dict[str, int]]
    queues: list[QueueStats]
    throughput: list[Minute] = Field(description="The last hour, oldest first.")
    workers: int


class WorkerView(BaseModel, title="Worker"):
    id: str
    host: str
    pid: int
    queues: list[str]
    concurrency: int
    running: int
    stopping: bool
    started_at: datetime
    seen_at: datetime


class TaskTypeView(BaseModel, title="TaskType"):
    name: str
    description: str | None
    exposed: bool
    executor: str
    queue: str
    priority: int
    timeout: float | None
    retries: int
    unique: bool
    limit: str | None
    rate: str | None
    args_schema: dict[str, Any]


class QueueState(BaseModel):
    name: str
    paused: bool


class BulkFilter(TaskFilter, title="TaskFilter"):
    """Which tasks to act on. Leave out a filter that should match all."""

    @field_validator("*")
    @classmethod
    def _not_empty(cls, value: object) -> object:
        # An unset variable in the caller's script must not widen the action to every task.
        if not value:
            raise InvalidInput("empty. Give a value, or leave the filter out to match all.")
        return value


class Affected(BaseModel):
    count: int


class Health(BaseModel):
    status: str
    database: str
    worker: str
    scheduler: str


def _by_status(counts: Counter[str]) -> dict[str, int]:
    return {status: counts[status] for status in (*UNFINISHED, *FINISHED)}


async def _stats(turn: Turn, queue_of: dict[str, str]) -> tuple[Stats, list[stats.Count]]:
    counts, paused = await stats.counts(turn), await gates.paused_queues(turn)
    waiting: dict[str, float] = {}
    for name, queue, due in await stats.oldest_queued(turn):
        queue = queue_of.setdefault(name, queue)
        waiting[queue] = max(waiting.get(queue, 0), round(turn.now - due, 3))
    total, entered = Counter[str](), Counter[str]()
    types, queues = defaultdict[str, Counter[str]](Counter), defaultdict[str, Counter[str]](Counter)
    for count in counts:
        entered[count.status] += count.entered
        for group in total, types[count.name], queues[queue_of.get(count.name, "default")]:
            group[count.status] += count.present
    names = {*queues, *paused, *(queue for name, queue in queue_of.items() if name != WEBHOOK)}
    minute = int(turn.now // 60)
    # A minute with no sample had no worker, and so takes the totals of the next.
    samples = {row[0]: (row[1], row[2]) for row in await stats.samples(turn)}
    later, throughput = (entered["succeeded"], entered["failed"]), []
    for at in range(minute, minute - 60, -1):
        began = samples.get(at, later)
        throughput.append(
            Minute(at=utc(at * 60), succeeded=later[0] - began[0], failed=later[1] - began[1])
        )
        later = began
    summary = Stats(
        counts=_by_status(total),
        types={name: _by_status(group) for name, group in sorted(types.items())},
        queues=[
            QueueStats(
                name=name,
                paused=name in paused,
                counts=_by_status(queues[name]),
                waiting_seconds=waiting.get(name, 0),
            )
            for name in sorted(names)
        ],
        throughput=throughput[::-1],
        workers=sum(worker.expires_at > turn.now for worker in await workers.everyone(turn)),
    )
    return summary, counts


def _describe(definition: Definition) -> TaskTypeView:
    options, limit = definition.options, definition.options.limit
    return TaskTypeView(
        **options.model_dump(include=set(TaskTypeView.model_fields) - {"limit", "rate"}),
        description=definition.description,
        exposed=options.expose is not False,
        limit=limit and f"{limit.count}{f' per {limit.per}' if limit.per else ''}",
        rate=options.rate and options.rate.rate,
        args_schema=definition.signature.schema,
    )


def _metrics(summary: Stats, counts: list[stats.Count]) -> bytes:
    from prometheus_client import generate_latest
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

    def gauge(name: str, text: str, *labels: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(f"longtasks_{name}", text, labels=labels)

    tasks = gauge("tasks", "Stored tasks.", "name", "status")
    entered = CounterMetricFamily(
        "longtasks_transitions",
        "Times that tasks have entered a status.",
        labels=["name", "status"],
    )
    for count in counts:
        tasks.add_metric([count.name, count.status], count.present)
        entered.add_metric([count.name, count.status], count.entered)
    waiting = gauge(
        "queue_waiting_seconds", "How long the oldest queued task has been due.", "queue"
    )
    paused = gauge("queue_paused", "1 if the queue is paused.", "queue")
    for queue in summary.queues:
        waiting.add_metric([queue.name], queue.waiting_seconds)
        paused.add_metric([queue.name], queue.paused)
    live = gauge("workers", "Live workers.")
    live.add_metric([], summary.workers)
    return generate_latest(SimpleNamespace(collect=lambda: [tasks, entered, waiting, paused, live]))


def add_routes(router: APIRouter, service: Service, auth: Auth, answers: Answers) -> None:
    admin = [Depends(auth.admin)]

    async def read_stats() -> tuple[Stats, list[stats.Count]]:
        return await service.read(_stats, {n: t.options.queue for n, t in service.types.items()})

    @router.get("/ops/health")
    async def health() -> Health:
        """Speaks for this process, and needs no credentials. 503 names the part that is down."""
        if not (runtime := answers.runtime()):
            raise Unavailable("worker: not started, because the app's lifespan has not run.")
        parts = await runtime.health()
        if down := [
            f"{part}: {state}" for part, state in parts.items() if state not in ("ok", "off")
        ]:
            raise Unavailable(" ".join(down))
        return Health(status="ok", **parts)

    @router.get("/ops/stats", dependencies=admin)
    async def get_stats() -> Stats:
        return (await read_stats())[0]

    @router.get(
        "/ops/metrics",
        dependencies=admin,
        response_class=Response,
        responses={200: {"content": {"text/plain": {}}}},
    )
    async def get_metrics() -> Response:
        """Prometheus text. The figures are the database's, so every process gives the same."""
        return Response(_metrics(*await read_stats()), media_type="text/plain; version=0.0.4")

    @router.get("/ops/workers", dependencies=admin)
    async def list_workers() -> Page[WorkerView]:
        loads = await service.read(workers.loads)
        items = [
            WorkerView(
                **row._asdict() | {"queues": json.loads(row.queues)}, running=loads.get(row.id, 0)
            )
            for row in await service.read(workers.everyone)
        ]
        return Page[WorkerView](items=items, next=None)

    @router.get("/ops/task-types", dependencies=admin)
    async def list_task_types() -> Page[TaskTypeView]:
        types = [type for name, type in sorted(service.types.items()) if name != WEBHOOK]
        return Page[TaskTypeView](items=list(map(_describe, types)), next=None)

    @router.post("/ops/queues/{name}/pause", dependencies=admin)
    async def pause_queue(name: Name) -> QueueState:
        """No worker starts a task of this queue until it is resumed. Running tasks go on."""
        await service.write(gates.set_paused, name, True)
        return QueueState(name=name, paused=True)

    @router.post("/ops/queues/{name}/resume", dependencies=admin)
    async def resume_queue(name: Name) -> QueueState:
        await service.write(gates.set_paused, name, False)
        return QueueState(name=name, paused=False)

    @router.post("/ops/retry", dependencies=admin)
    async def retry_matching(match: BulkFilter) -> Affected:
        """Retries the failed tasks that match; canceled ones too if `status` names them."""
        statuses = ("failed", "canceled") if match.status else ("failed",)
        return Affected(count=await service.for_all(control.retry, match, statuses))

    @router.post("/ops/cancel", dependencies=admin)
    async def cancel_matching(match: BulkFilter) -> Affected:
        """Cancels the unfinished tasks that match. The filter `{}` matches all."""
        return Affected(count=await service.for_all(control.cancel, match, UNFINISHED))
