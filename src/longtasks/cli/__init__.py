"""The `longtasks` command."""

import io
import os
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from ..errors import Conflict, LongTasksError, NotFound, Unavailable
from . import jobs, running, tasks, tick
from .terminal import ExitCode, note

_CODES = {
    NotFound: ExitCode.NOT_FOUND,
    Unavailable: ExitCode.UNAVAILABLE,
    Conflict: ExitCode.CONFLICT,
}


class _Commands(TyperGroup):
    """Turns every command's errors into one line and an exit code."""

    def invoke(self, ctx: Any) -> None:
        try:
            try:
                super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except LongTasksError as error:
            note(f"Error: {error}")
            codes = (code for kind, code in _CODES.items() if isinstance(error, kind))
            raise typer.Exit(next(codes, ExitCode.BAD_INPUT)) from None
        except BrokenPipeError:
            # Python flushes once more at exit, and would complain again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(ExitCode.CLOSED_PIPE) from None


app = typer.Typer(
    cls=_Commands,
    help="Durable background tasks and recurring jobs for FastAPI.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (running.demo, running.serve, running.worker, running.migrate, tick.tick):
    app.command()(command)
app.add_typer(tasks.app, name="tasks")
app.add_typer(jobs.app, name="jobs")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # task text may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="longtasks")
