"""Prints docs/api.md. The page is committed, so that it can be read without the site."""

import ast
import inspect
import subprocess
import sys

import longtasks
from longtasks import client, testing
from longtasks.scheduler.manager import Jobs
from longtasks.tasks.handles import Starter

INTRODUCTION = """\
<!-- scripts/docs writes this page from the docstrings. Edit those. -->

# Python API

Import these from `longtasks`, unless their section names another module. A `Duration` is a number
of seconds, a `timedelta`, or [text such as `"90s"`](settings.md#forms). `Later[T]` is an awaitable
of `T`."""

# Each name, and the page that says more.
MAIN = {
    longtasks.LongTasks: "[the settings](settings.md), the options of "
    "[`task`](tasks.md#declaring-a-task-type) and the fields of [`job`](jobs.md#fields)",
    longtasks.TaskType: "[the options of a start](tasks.md#starting-and-following)",
    longtasks.Handle: "",
    longtasks.Context: "[Steps and waits](steps.md)",
    longtasks.File: "[Take and return files](how-to/files.md)",
    longtasks.Limit: "[Limits](turns.md#limits)",
    longtasks.Rate: "[Rates](turns.md#rates)",
    Jobs: "[the fields of a job](jobs.md#fields)",
    longtasks.argument: "[Security](security.md#checking-a-tasks-arguments)",
    longtasks.include_name: "[Deploy](deployment.md#sharing-your-applications-database)",
}
SECTIONS = {
    "Records": [getattr(longtasks, n) for n in ("Task", "Wait", "Step", "Job", "Run", "Page")],
    "Exceptions": [
        kind
        for kind in (getattr(longtasks, name) for name in longtasks.__all__)
        if inspect.isclass(kind) and issubclass(kind, BaseException)
    ],
    "longtasks.testing": [testing.isolated, testing.Kit, testing.context, testing.RecordingContext],
    "longtasks.client": [getattr(client, name) for name in client.__all__],
}
BUILT_BY_USERS = {longtasks.LongTasks, client.AsyncClient, client.Client}
BUILT_BY_USERS |= {longtasks.TaskError, longtasks.Retry}
INTERNAL = {f"Jobs.{name}" for name in ("declarations", "put", "fire_due", "upcoming")}
INTERNAL |= {"Step.of", "Wait.schema"}


def parsed(thing):
    return ast.parse(inspect.getsource(thing)).body[0]


def signature(name, node):
    if any("property" in ast.unparse(decorator) for decorator in node.decorator_list):
        return f"{name}: {ast.unparse(node.returns)}"
    for parameters in node.args.posonlyargs, node.args.args:
        parameters[:] = [one for one in parameters if one.arg not in ("self", "cls", "misused")]
    start = "async def" if isinstance(node, ast.AsyncFunctionDef) else "def"
    return f"{start} {name}({ast.unparse(node.args)}) -> {ast.unparse(node.returns)}: ..."


def fields(kind, node):
    described = {name: f.description for name, f in getattr(kind, "model_fields", {}).items()}
    for line in node.body:
        if isinstance(line, ast.AnnAssign) and not (name := line.target.id).startswith("_"):
            note = f"  # {described[name]}" if described.get(name) else ""
            yield f"{name}: {ast.unparse(line.annotation)}{note}"


def entry(level, name, code, *paragraphs):
    parts = [f"{'#' * level} {name}", f"```py\n{code}\n```", *paragraphs]
    return "\n\n".join(filter(None, parts))


def entries(thing, level, see=""):
    node, name, see = parsed(thing), thing.__name__, see and f"See {see}."
    if not inspect.isclass(thing):
        yield entry(level, name, signature(name, node), ast.get_docstring(node), see)
        return
    body = parsed(Starter).body if thing is longtasks.TaskType else node.body
    # Of several overloads, this keeps the last, which has the docstring.
    methods = {
        one.name: one for one in body if isinstance(one, ast.FunctionDef | ast.AsyncFunctionDef)
    }
    bases = ", ".join(base.__name__ for base in thing.__bases__)
    head = f"class {name}({bases}):" if issubclass(thing, BaseException) else f"class {name}:"
    if thing in BUILT_BY_USERS:
        lines = [signature("__init__", methods["__init__"])]
    elif thing in (longtasks.Limit, longtasks.Rate):
        lines = [f"def __init__{inspect.signature(thing)}: ..."]
    else:
        lines = list(fields(thing, node))
    code = "\n    ".join([head, *(lines or ["..."])])
    yield entry(level, name, code, ast.get_docstring(node), see)
    for member, method in methods.items():
        full = f"{name}.{member}"
        if member.startswith("_") or member.endswith("_sync") or full in INTERNAL:
            continue
        if not (text := ast.get_docstring(method)):
            raise SystemExit(f"{full} is public. Give it a docstring, or add it to INTERNAL.")
        twin = f"From plain code: `{member}_sync`." if f"{member}_sync" in methods else ""
        yield entry(level + 1, full, signature(member, method), text, twin)


def page():
    yield INTRODUCTION
    for thing, see in MAIN.items():
        yield from entries(thing, 2, see)
    for title, things in SECTIONS.items():
        yield f"## {title}"
        for thing in things:
            yield from entries(thing, 3)


if __name__ == "__main__":
    ruff = [sys.executable, "-m", "ruff", "format", "--stdin-filename", "docs/api.md"]
    subprocess.run(ruff, input="\n\n".join(page()).encode() + b"\n", check=True)
