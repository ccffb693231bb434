"""The `longtasks` command."""

import sys

import typer

from ..errors import LongTasksError, NotFound, Unavailable, printable
from . import jobs, running, tasks, tick

app = typer.Typer(
    help="Durable background tasks and recurring jobs for FastAPI.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (running.demo, running.serve, running.worker, running.migrate, tick.tick):
    app.command()(command)
app.add_typer(tasks.app, name="tasks")
app.add_typer(jobs.app, name="jobs")


def main() -> None:
    try:
        app(prog_name="longtasks")
    except LongTasksError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(4 if isinstance(error, NotFound) else 5 if isinstance(error, Unavailable) else 2)
