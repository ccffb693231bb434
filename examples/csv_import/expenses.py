"""A small expenses site that imports CSV files in the background."""

import contextlib
import csv
import itertools
import os
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import books
from fastapi import Depends, FastAPI, Form, HTTPException, Request, Response, UploadFile
from fastapi.responses import RedirectResponse
from fastapi.templating import Jinja2Templates
from pydantic import BaseModel, Field, ValidationError
from starlette.middleware.sessions import SessionMiddleware

from longtasks import Context, File, Limit, LongTasks, NotFound, TaskError

BATCH = 500
tasks = LongTasks()


class Expense(BaseModel, str_strip_whitespace=True):
    day: date
    description: Annotated[str, Field(min_length=1, max_length=200)]
    amount: Annotated[Decimal, Field(gt=0, lt=10**9, decimal_places=2)]


COLUMNS = list(Expense.model_fields)


class Report(BaseModel):
    imported: int
    rejected: int
    rejects: File | None


def read(source: File) -> Iterator[dict[str, str]]:
    """Streams the rows. A file that is no CSV fails the task at once, with no retry."""
    try:
        with source.open("r", newline="") as text:
            reader = csv.DictReader(text, restkey="extra", restval="", strict=True)
            if sorted(reader.fieldnames or ()) != sorted(COLUMNS):
                raise TaskError(f"The first line must be: {','.join(COLUMNS)}", code="bad_file")
            yield from reader
    except (UnicodeDecodeError, csv.Error) as error:
        raise TaskError(f"Save the file as UTF-8 CSV ({error}).", code="bad_file") from None


def store(ctx: Context, batch: list[tuple[int, dict[str, str]]]) -> None:
    """Rows are keyed by task and number, so storing a batch twice changes nothing."""
    with books.transaction() as db:
        for number, row in batch:
            try:
                expense = Expense.model_validate(row, extra="forbid")
            except ValidationError as error:
                reason = "; ".join(f"{e['loc'][0]}: {e['msg']}" for e in error.errors())
                db.execute(
                    "INSERT INTO rejects VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                    (ctx.id, number, *(row[column] for column in COLUMNS), reason),
                )
            else:
                values = str(expense.day), expense.description, int(expense.amount * 100)
                db.execute(
                    "INSERT INTO expenses VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                    (ctx.id, number, ctx.owner, *values),
                )


@tasks.task(retries=3, limit=Limit(1, per="owner"))
def import_expenses(ctx: Context, source: File) -> Report:
    # The first pass counts the rows, and refuses a broken file before any of it is stored.
    total = 0
    for total, _ in enumerate(read(source), 1):  # noqa: B007
        ctx.check()
    rows = itertools.islice(enumerate(read(source), 1), ctx.saved or 0, None)
    ctx.progress(ctx.saved or 0, total, "Importing rows")
    while batch := list(itertools.islice(rows, BATCH)):
        store(ctx, batch)
        # After the commit: a crash between the two repeats the batch, and never skips it.
        ctx.checkpoint(done := batch[-1][0])
        ctx.progress(done, total, "Importing rows")
    return report(ctx, total)


def report(ctx: Context, total: int) -> Report:
    """From the table, which also has the rows that earlier attempts rejected."""
    rejects, header = ctx.file("rejected.csv"), ["row", *COLUMNS, "reason"]
    with books.transaction() as db, rejects.open("w", newline="") as text:
        mine = "FROM rejects WHERE import_id = ?"
        (count,) = db.execute(f"SELECT count(*) {mine}", (ctx.id,)).fetchone()
        rows = db.execute(f"SELECT {', '.join(header)} {mine} ORDER BY row", (ctx.id,))
        csv.writer(text).writerows(itertools.chain([header], rows))
    return Report(imported=total - count, rejected=count, rejects=rejects if count else None)


def current_user(request: Request) -> str:
    if user := request.session.get("user"):
        return user
    raise HTTPException(401, "Sign in first.")


User = Annotated[str, Depends(current_user)]
pages = Jinja2Templates(Path(__file__).with_name("templates"))
app = FastAPI()
# With "strict", another site's form arrives without the cookie, so it cannot act as the user.
app.add_middleware(SessionMiddleware, secret_key=os.environ["SESSION_SECRET"], same_site="strict")
app.include_router(tasks.router(user=current_user))


@app.get("/")
async def home(request: Request) -> Response:
    user = request.session.get("user")
    imports = (await tasks.list(owner=user, limit=10)).items if user else []
    details = [await tasks.handle(task.id).get() for task in imports]  # lists have no results
    return pages.TemplateResponse(request, "home.html", {"user": user, "imports": details})


@app.post("/sign-in")
def sign_in(
    request: Request, name: Annotated[str, Form()], password: Annotated[str, Form()]
) -> Response:
    if not books.is_password(name, password):
        return pages.TemplateResponse(request, "home.html", {"refused": True}, 401)
    request.session["user"] = name
    return RedirectResponse("/", 303)


@app.post("/imports")
async def upload(request: Request, user: User, source: UploadFile) -> Response:
    """A browser goes to the task's progress page and then home. A script gets a 202."""
    file = File.of(source)
    handle = await import_expenses.options(owner=user, title=file.name).enqueue(source=file)
    return tasks.accepted(request, handle, then="/")


@app.post("/imports/{task_id}/cancel")
async def cancel(task_id: str, user: User) -> Response:
    """For the form on the home page. Scripts use POST /tasks/{id}/cancel."""
    handle = tasks.handle(task_id)
    with contextlib.suppress(NotFound):
        if (await handle.get()).owner == user:
            await handle.cancel()
            return RedirectResponse("/", 303)
    raise HTTPException(404, "You have no such import.")
