"""Following a task to its end: a live bar on a terminal, and plain lines elsewhere."""

import contextlib
import json
import shlex
import sys
import time
from collections.abc import Callable, Iterator
from typing import Annotated

import typer

from ..model.records import TaskRow
from ..model.states import Status
from ..model.views import Task, Wait, as_task
from ..plumbing.bridge import run_blocking
from ..store import reads, workers
from ..store.outputs import pages
from ..tasks import operations
from ..tasks.service import Service
from .terminal import ExitCode, console, line, literal, note, print_json, say, styled

Watch = Annotated[bool, typer.Option("--watch", help="Follow the task to its end.")]


def progress_of(task: Task) -> str:
    parts = []
    if progress := task.progress:
        count = f"{progress.done:,}" + ("" if progress.total is None else f"/{progress.total:,}")
        parts += [count, progress.message]
    if children := task.children:
        ended = children.succeeded + children.failed + children.canceled
        parts.append(f"({ended:,}/{children.total:,} children)")
    return " ".join(filter(None, parts))


def error_of(task: Task) -> str | None:
    error = task.last_error or task.error  # the first has an exception's own message
    return f"{error.code}: {error.message}" if error else None


def wait_of(wait: Wait) -> str:
    text = f"{wait.kind} {literal(wait.name)}"
    text += f" until {line(wait.until)}" if wait.until else ""
    text += f": {wait.prompt}" if wait.prompt and wait.prompt != wait.name else ""
    return f"{text} (refused: {wait.reason})" if wait.reason else text


def waits_of(task: Task) -> str:
    if not task.waits:
        return ""
    first, *others = task.waits
    return wait_of(first) + (f" (and {len(others)} more)" if others else "")


def _doing(task: Task) -> str:
    return "; ".join(filter(None, [waits_of(task), progress_of(task)]))


def _state(task: Task) -> str:
    if task.status == "scheduled":
        return f"scheduled for {line(task.run_at)}"
    if task.status == "running" and task.cancel_requested:
        return "stopping"
    again = task.status == "running" and task.attempts > 1
    return f"running (attempt {task.attempts})" if again else task.status


def _mention_no_worker(service: Service, row: TaskRow) -> None:
    if row.status == Status.QUEUED:
        live = run_blocking(service.read(workers.live))
        if not any(worker.concurrency for worker in live):
            note(
                "No worker is running. The task waits for `longtasks serve` or `longtasks worker`."
            )


def _mention_questions(task: Task, hinted: set[str]) -> None:
    for wait in task.waits or ():
        if wait.kind == "question" and wait.name not in hinted:
            hinted.add(wait.name)
            note(f"To answer: longtasks tasks send {task.id} {shlex.quote(wait.name)} ...")


def started(service: Service, task_id: str, *, watch: bool, as_json: bool) -> None:
    """Reports a task that a command has just queued."""
    (row,) = run_blocking(service.read(reads.just_written, [task_id]))
    if not as_json:
        say(task_id)
    if watch:
        return follow(service, row, None, as_json=as_json)
    if as_json:
        return print_json(as_task(row))
    _mention_no_worker(service, row)


def follow(service: Service, row: TaskRow, timeout: float | None, *, as_json: bool) -> None:
    """Exits with a code that tells how the task ended."""
    _mention_no_worker(service, row)
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    shown = 0
    hinted: set[str] = set()
    with _nothing() if as_json else _bar() if sys.stdout.isatty() else _lines() as draw:
        while True:
            while not as_json and shown < (row.outputs or 0):
                if not (outputs := run_blocking(service.read_merged(pages, (row.id, shown)))):
                    break
                shown = outputs[-1].number
                texts = (f"output: {literal(json.loads(value))}" for _, _, value in outputs)
                print("\n".join(map(line, texts)), flush=True)
            if row.finished:
                break
            draw(task := as_task(row._replace(args=None)))
            _mention_questions(task, hinted)
            if (left := deadline - time.monotonic()) <= 0:
                break
            row = run_blocking(
                operations.wait(service, row, min(left, 60), to_end=False, waits=set())
            )
    _conclude(as_task(row), as_json=as_json)


def _conclude(task: Task, *, as_json: bool) -> None:
    if as_json:
        print_json(task)
    elif task.finished_at:
        outcome = error_of(task) if task.status == "failed" else None
        if task.result is not None:
            outcome = literal(task.result)
        text = styled(task.status, "Status") + (f": {line(outcome)}" if outcome else "")
        console().print(text, soft_wrap=True)
    if not task.finished_at:
        note(f"Error: Task {task.id} is still {task.status}. Watch it again, or cancel it.")
        raise typer.Exit(ExitCode.TIMED_OUT)
    if task.status != "succeeded":
        raise typer.Exit(ExitCode.FAILED if task.status == "failed" else ExitCode.CANCELED)


Draw = Callable[[Task], None]


@contextlib.contextmanager
def _nothing() -> Iterator[Draw]:
    yield lambda task: None


@contextlib.contextmanager
def _lines() -> Iterator[Draw]:
    last = ""

    def draw(task: Task) -> None:
        nonlocal last
        if (text := f"{_state(task)} {_doing(task)}") != last:
            say(last := text)

    yield draw


@contextlib.contextmanager
def _bar() -> Iterator[Draw]:
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.spinner import Spinner
    from rich.table import Column, Table

    spinner = Spinner("dots", style="cyan")

    def draw(task: Task) -> None:
        percent = task.progress.percent if task.progress else None
        words = Column(ratio=1, no_wrap=True, overflow="ellipsis")
        grid = Table.grid("", "", "", "", words, padding=(0, 1), expand=True)
        grid.add_row(
            spinner,
            styled(_state(task), "Status"),
            ProgressBar(None if percent is None else 100, percent or 0, width=24),
            "" if percent is None else f"{int(percent):3}%",
            styled(_doing(task)),
        )
        live.update(grid)

    with Live(console=console(), transient=True, refresh_per_second=10) as live:
        yield draw
