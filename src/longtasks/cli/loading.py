"""Finding the user's `LongTasks`."""

import contextlib
import importlib
import os
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Annotated

import typer

from ..app import LongTasks
from ..errors import ConfigError, LongTasksError, suggest
from ..plumbing.bridge import run_blocking

_HELP = "module:attribute, a module with one LongTasks, or a .py path."
AppArgument = Annotated[str | None, typer.Argument(metavar="[APP]", help=_HELP)]
AppOption = Annotated[str | None, typer.Option("--app", metavar="APP", help=_HELP)]


def app_name(given: str | None) -> str | None:
    return given or LongTasks().settings.app


def load(given: str | None, *, required: bool = True) -> LongTasks:
    """Without `required`, no application is needed: the settings alone name the database."""
    if not (name := app_name(given)):
        if required:
            raise ConfigError("No application is named. Give APP or --app, or the `app` setting.")
        return LongTasks()
    sys.path.insert(0, os.getcwd())
    where, _, attribute = name.rpartition(":")
    if not (where and attribute.isidentifier()):  # a drive letter has a colon too
        where, attribute = name, ""
    module = _import_file(Path(where)) if where.endswith(".py") else _import(where)
    found = {key: value for key, value in vars(module).items() if isinstance(value, LongTasks)}
    if not found:
        raise ConfigError(f"{module!r} has no LongTasks. Name the module that creates it.")
    if attribute and attribute not in found:
        raise ConfigError(f"{name} is not a LongTasks. {suggest(attribute, found)}")
    if not attribute and len(set(found.values())) > 1:
        choices = " or ".join(f"{where}:{key}" for key in found)
        raise ConfigError(f"{where} has several LongTasks objects. Name one: {choices}.")
    return found[attribute] if attribute else next(iter(found.values()))


@contextlib.contextmanager
def opened(given: str | None, *, required: bool = False) -> Iterator[LongTasks]:
    """For a command that works on the database. It declares no jobs and starts no worker."""
    with contextlib.redirect_stdout(sys.stderr):  # what the module prints would spoil --json
        tasks = load(given, required=required)
    named = app_name(given) or "database_url" in tasks.settings.model_fields_set
    if not (named or Path("longtasks.db").exists()):  # a new, empty one would only mislead
        raise ConfigError(
            f"There is no longtasks.db in {os.getcwd()}. Go to the application's folder, or give "
            "--app or the `database_url` setting."
        )
    with contextlib.closing(tasks._service):
        run_blocking(tasks._service.open_or_explain())
        yield tasks


def _import(name: str) -> ModuleType:
    if not all(name.split(".")) or set(name) & set("/\\:"):
        raise ConfigError(f"APP cannot be {name!r}. Give {_HELP}")
    try:
        return importlib.import_module(name)
    except LongTasksError:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise ConfigError(f"There is no module {name!r} in {os.getcwd()}. Check APP.") from None
        if isinstance(error, SyntaxError):
            place, cause = f"{error.filename}:{error.lineno}", error.msg
        else:
            frames = traceback.extract_tb(error.__traceback__)
            # The last line of a module, since the frames below it are mostly a library's.
            last = next((f for f in reversed(frames) if f.name == "<module>"), frames[-1])
            place, cause = f"{last.filename}:{last.lineno}", str(error)
        raise ConfigError(
            f"Importing {name} failed at {place}: {type(error).__name__}: {cause}"
        ) from None


def _import_file(file: Path) -> ModuleType:
    """Imported by its real name, so that child processes and its own package find the same one."""
    if not os.path.isfile(file):
        raise ConfigError(f"There is no file {str(file)!r}. Check APP.")
    if "." in file.stem:
        raise ConfigError(f"Python cannot import {file.name!r}. Rename it, with no dot before .py.")
    folder, parts = file.absolute().parent.resolve(), [file.stem]
    while (folder / "__init__.py").exists():
        folder, parts = folder.parent, [folder.name, *parts]
    sys.path.insert(0, str(folder))
    module = _import(".".join(parts).removesuffix(".__init__"))
    if not file.samefile(getattr(module, "__file__", None) or folder):
        raise ConfigError(f"{file} has the same name as {module!r}. Rename the file.")
    return module
