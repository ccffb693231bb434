"""The statistics as Prometheus text."""

from types import SimpleNamespace

from ..store import stats
from ..tasks.statistics import Stats


def as_text(summary: Stats, counts: list[stats.Count]) -> bytes:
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
