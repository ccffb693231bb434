"""The chart of docs/performance.md."""

from pathlib import Path
from statistics import median

from matplotlib import rc_context
from matplotlib.figure import Figure

from .measures import POLLS, POSTGRES, SQLITE, STARTS
from .report import number

PANELS = [
    ("drain", "tasks/s", "Tasks drained per second"),
    ("http", STARTS, "HTTP start to finish, per second"),
    ("enqueue", "64 callers, tasks/s", "Enqueued per second, 64 callers"),
    ("http", POLLS, "Polls per second"),
]
BARS = {
    SQLITE: ("longtasks, SQLite", "#1f6feb"),
    POSTGRES: ("longtasks, PostgreSQL", "#1f6feb"),
    "huey": ("Huey, SQLite", "#8c959f"),
    "pgqueuer": ("PgQueuer, PostgreSQL", "#8c959f"),
    "saq": ("SAQ, Redis", "#8c959f"),
    "celery": ("Celery, Redis", "#8c959f"),
    "fastapi": ("FastAPI doing nothing", "#d0d7de"),
}


def _panel(axes, title, rounds):
    for row, (variant, values) in enumerate(rounds.items()):
        label, color = BARS[variant]
        axes.barh(label, median(values), color=color, height=0.7)
        axes.plot([min(values), max(values)], [row, row], color="#24292f", linewidth=1)
        axes.text(max(values), row, f"  {number(median(values))}", va="center")
    axes.set_title(title, loc="left", fontweight="bold", fontsize=10)
    axes.margins(x=0.2)
    axes.invert_yaxis()
    axes.set_xticks([])
    axes.tick_params(left=False)
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def draw(measures, path):
    with rc_context({"font.size": 9, "svg.hashsalt": "longtasks"}):
        chart = Figure(figsize=(10, 5), layout="constrained")
        for axes, (name, figure, title) in zip(chart.subplots(2, 2).flat, PANELS, strict=True):
            figures = measures.get(name, {})
            rounds = {v: figures[v][figure] for v in BARS if v in figures}
            if not rounds:
                raise SystemExit(f"The chart needs the measure {name!r}. Run it with --json.")
            _panel(axes, title, rounds)
        chart.supxlabel("Longer is better. Bars are medians; lines span the rounds.", fontsize=9)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        chart.savefig(path, metadata={"Date": None})
