"""Finding the user's `LongTasks`."""

import importlib
import os
import sys
import traceback
from pathlib import Path
from typing import Annotated

import typer

from ..app import LongTasks
from ..errors import ConfigError, LongTasksError, suggest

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
    path, _, attribute = (
        name.rpartition(":") if name.rpartition(":")[2].isidentifier() else ("",) * 3
    )
    module_name, attribute = (path, attribute) if path else (name, "")
    if module_name.endswith(".py"):
        module_name = _importable(Path(module_name))
    try:
        module = importlib.import_module(module_name)
    except LongTasksError:
        raise
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(
            f"{error.name}."
        ):
            raise ConfigError(
                f"There is no module {module_name!r} in {os.getcwd()}. Check APP."
            ) from None
        frames = [
            f for f in traceback.extract_tb(error.__traceback__) if "importlib" not in f.filename
        ]
        where = f"{frames[-1].filename}:{frames[-1].lineno}"
        raise ConfigError(f"Importing {module_name} failed at {where}: {error!r}") from None
    found = {key: value for key, value in vars(module).items() if isinstance(value, LongTasks)}
    if attribute and attribute not in found:
        raise ConfigError(f"{name} is not a LongTasks. {suggest(attribute, found)}")
    if not attribute and len(set(found.values())) != 1:
        raise ConfigError(
            f"{module_name} has {len(found)} LongTasks objects. Name one as {module_name}:tasks."
        )
    return found[attribute] if attribute else next(iter(found.values()))


def _importable(file: Path) -> str:
    """Imported by its real name, so that child processes and its own package find the same one."""
    if not file.is_file():
        raise ConfigError(f"There is no file {str(file)!r}. Check APP.")
    folder, parts = file.resolve().parent, [file.stem]
    while (folder / "__init__.py").exists():
        folder, parts = folder.parent, [folder.name, *parts]
    sys.path.insert(0, str(folder))
    return ".".join(parts)
