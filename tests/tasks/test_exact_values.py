"""Values that JSON alone would change: made defaults, secrets, tables and unset fields."""

import logging
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any
from uuid import UUID, uuid4

import pytest
import sqlalchemy
import sqlmodel
from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    PlainSerializer,
    SecretStr,
    field_validator,
    model_validator,
)

from longtasks import Context, InvalidInput, Retry, TaskFailed
from longtasks.testing import context, isolated

from ..api.support import problem, start
from ..apps.kinds import Account, Batch, Invoice, Login, Patch, Table
from ..conftest import serving, sqlite_only
from ..support.processes import ADMIN

MASK = "**********"
DAY = date(2027, 1, 31)
Salted = Annotated[str, AfterValidator(lambda text: f"{uuid4()}:{text}")]


def three_attempts(tasks):
    """Declares `sign_in`. Gives what each attempt of each task received."""
    seen = {}

    @tasks.task(expose=True)
    async def sign_in(
        ctx: Context,
        login: Login,
        digest: Salted | None = None,
        request: UUID = Field(default_factory=uuid4),  # noqa: B008
    ) -> None:
        assert login.password.get_secret_value() == "hunter2"
        seen.setdefault(ctx.id, []).append((str(login.id), digest, str(request)))
        if ctx.attempt < 3:
            raise Retry(after=0)

    return seen


def as_shown(args):
    assert args["login"]["password"] == MASK
    return [(args["login"]["id"], args.get("digest"), args["request"])] * 3


@pytest.mark.parametrize("more", [{}, {"digest": "abc"}])
async def test_every_attempt_gets_the_arguments_that_are_shown(tasks, more):
    seen, args = three_attempts(tasks), {"login": {"password": "hunter2"}} | more
    async with serving(tasks) as client:
        task = await start(client, "sign_in", args, wait=60, headers=ADMIN)
    assert seen == {task["id"]: as_shown(task["args"])}


async def test_each_run_of_a_job_has_its_own_defaults_and_hides_its_secret(tasks, database_url):
    Path("longtasks.toml").write_text(
        '[jobs.hourly]\ntask = "sign_in"\nevery = "1h"\nmissed = "all"\n'
        'args = { login = { password = "hunter2" } }'
    )
    seen = three_attempts(tasks)
    with isolated(tasks, database_url=database_url) as kit:
        kit.advance("1h")
        tasks._service.store.skew += 3 * 3600  # three missed runs, which fire together
        kit.drain()
        await tasks.jobs.run("hourly")
        kit.drain()
        assert seen == {task.id: as_shown(task.args) for task in kit.enqueued()}
        assert len({attempts[0] for attempts in seen.values()}) == 5


async def test_a_job_hides_its_secret_and_an_edit_keeps_it(tasks):
    @tasks.task
    async def sync(token: SecretStr, pages: int) -> str:
        return f"{token.get_secret_value()} {pages}"

    async with serving(tasks) as client:
        await tasks.jobs.save("sync", task=sync, args={"token": "hunter2", "pages": 1}, every="1h")
        args = (await client.get("/jobs/sync", headers=ADMIN)).json()["args"]
        assert args == {"token": MASK, "pages": 1}
        for change, result in ({"pages": 2}, "hunter2 2"), ({"token": "new"}, "new 1"):
            await client.patch("/jobs/sync", json={"args": args | change}, headers=ADMIN)
            assert await (await tasks.jobs.run("sync")).result(60) == result


async def test_a_run_hides_its_secret_if_it_no_longer_fits_or_was_stored_bare(make_tasks, engine):
    old, new = make_tasks(), make_tasks()

    @old.task(name="sync")
    async def before(token: SecretStr) -> None: ...

    @new.task(name="sync")
    async def after(token: SecretStr, pages: int) -> None: ...

    await old.jobs.save("sync", task="sync", args={"token": "hunter2"}, every="1h")
    run = await new.jobs.run("sync")
    assert (await run.get()).args == {"token": MASK}
    with engine.begin() as connection:
        update = sqlalchemy.text("UPDATE longtasks_tasks SET args = :args")
        connection.execute(update, {"args": '{"token":"hunter2"}'})
    assert (await run.get()).args == (await run.cancel()).args == {"token": MASK}


@sqlite_only
async def test_a_jobs_arguments_that_json_would_change_are_refused(tasks):
    class Note(BaseModel):
        text: str = Field("", exclude=True)
        id: UUID = Field(default_factory=uuid4)

    class Blob(BaseModel):
        data: bytes

    @tasks.task
    async def keep(note: Note | None = None, blob: Blob | None = None, day: date = DAY): ...

    for args in {"note": Note(text="lost")}, {"blob": {"data": b"read as base64"}}:
        with pytest.raises(InvalidInput, match="as a client would send them"):
            await tasks.jobs.save("keep", task=keep, args=args, every="1h")
    args = {"note": {"text": "kept"}, "blob": Blob(data=b"kept"), "day": DAY}
    await tasks.jobs.save("keep", task=keep, args=args, every="1h")


@sqlite_only
async def test_a_table_is_checked_and_typed(tasks):
    @tasks.task(expose=True)
    async def book(invoice: Invoice, batch: Batch | None = None) -> list[Invoice]:
        for row in invoice, *(batch.invoices if batch else ()):
            assert (row.due, row.total) == (DAY, Decimal("1.10"))
        return [invoice]

    good, bad = {"due": "2027-01-31", "total": "1.10"}, {"id": "x", "due": "never"}
    async with serving(tasks) as client:
        task = await start(client, "book", {"invoice": good, "batch": {"invoices": [good]}})
        unchecked = Batch(invoices=[good]), Batch(invoices=[good | {"total": 1.1}])
        handles = [await book.enqueue(Invoice(**good), batch) for batch in unchecked]
        for handle in tasks.handle(task["id"]), *handles:
            assert [(row.due, row.total) for row in await handle.result(60)] == [
                (DAY, Decimal("1.10"))
            ]
        for args in {"invoice": bad}, {"invoice": good, "batch": {"invoices": [bad]}}:
            assert "'never'" in problem(await client.post("/tasks/book", json=args), 422)
        with pytest.raises(InvalidInput, match="'never'"):
            await book.enqueue(Invoice(**bad))


class Member(Table, table=True):
    id: int = sqlmodel.Field(default=None, primary_key=True)
    joined: date = sqlmodel.Field(sa_column_kwargs={"server_default": "2027-01-31"})
    password: str

    @field_validator("password")
    @classmethod
    def _hashed(cls, text):
        return f"#{text}"


@sqlite_only
async def test_a_row_can_be_saved_by_the_task_and_returned_after_its_commit(tasks, engine):
    Member.__table__.create(engine)
    with sqlmodel.Session(engine) as session:

        @tasks.task
        async def join(member: Member) -> Member:
            session.add(member)
            session.commit()
            return member

        async with tasks:
            member = await (await join.enqueue(Member(password="#hashed"))).result(60)
    assert (member.id, member.joined, member.password) == (1, DAY, "#hashed")


@sqlite_only
async def test_a_row_whose_values_are_gone_fails_the_task_once(tasks, engine):
    Member.__table__.create(engine)

    @tasks.task(retries=3)
    def join() -> Member:
        with sqlmodel.Session(engine) as session:
            session.add(member := Member(password=""))
            session.commit()
        return member

    async with tasks:
        handle = await join.enqueue()
        with pytest.raises(TaskFailed, match=r"invalid_result.*session\.refresh"):
            await handle.result(60)
        assert (await handle.get()).attempts == 1


@sqlite_only
async def test_a_partial_update_stays_partial(tasks):
    @tasks.task(expose=True)
    async def update(patches: dict[int, Patch]) -> Any:
        return [patch.model_dump(exclude_unset=True) for patch in patches.values()]

    expected = [{"age": 3}, {"first_name": None}]
    async with serving(tasks) as client:
        handle = await update.enqueue({1: Patch(age=3), 2: Patch(firstName=None)})
        assert await handle.result(60) == expected
        sent = {"patches": {"1": {"age": 3}, "2": {"firstName": None}}}
        assert (await start(client, "update", sent, wait=60))["result"] == expected


@sqlite_only
async def test_a_result_comes_back_whole_and_shows_only_what_its_type_shows(tasks):
    account = Account(digest="a", internal=7, balance=Decimal("1.25"))

    @tasks.task
    async def typed() -> Account:
        return account

    @tasks.task
    async def untyped():
        return {"token": SecretStr("hunter2"), "patch": Patch(firstName="A")}

    async with tasks:
        handle = await typed.enqueue()
        assert await handle.result(60) == account
        shown = {"digest": "#a", "balance": "1", "id": str(account.id)}
        assert (await handle.get()).result == shown
        handle, patch = await untyped.enqueue(), {"firstName": "A", "age": None}
        assert await handle.result(60) == {"token": "hunter2", "patch": patch}
        assert (await handle.get()).result == {"token": MASK, "patch": patch}


def test_a_secret_in_a_checkpoint_is_kept_or_refused():
    ctx, login = context(), Login(password="hunter2")
    ctx.checkpoint({"login": login})
    assert Login(**ctx.last_checkpoint["login"]) == login
    assert context(saved=[login.password]).saved == [login.password]
    for state in {login.password: 1}, {(login.password, 1)}:
        with pytest.raises(InvalidInput, match="would come back masked"):
            ctx.checkpoint(state)


@sqlite_only
@pytest.mark.parametrize("forgets", [True, False])
async def test_a_checkpoint_that_is_not_awaited_is_stored_with_one_warning(tasks, caplog, forgets):
    @tasks.task
    async def pages(ctx: Context) -> int:
        if ctx.saved:
            return ctx.saved
        for page in 1, 2:
            if forgets:
                ctx.checkpoint(page)
            else:
                await ctx.checkpoint(page)
        raise Retry(after=0)

    async with tasks:
        assert await (await pages.enqueue()).result(60) == 2
    warnings = [r.getMessage() for r in caplog.records if r.levelno == logging.WARNING]
    assert ["await ctx.checkpoint" in text for text in warnings] == [True] * forgets


async def test_a_long_decimal_keeps_its_digits_however_it_comes_in(make_tasks):
    digits = "12345678901234567890.05"
    Path("longtasks.toml").write_text(f"[jobs.filed]\ntask = 'pay'\nargs = {{ amount = {digits} }}")
    tasks = make_tasks()

    @tasks.task
    async def pay(amount: Decimal) -> Decimal:
        return amount

    async def post(path, fields):
        body = f'{{{fields}, "args": {{"amount": {digits}}}}}'
        headers = ADMIN | {"Content-Type": "application/json"}
        return (await client.post(path, content=body, headers=headers)).json()

    async with serving(tasks) as client:
        handles = [tasks.handle((await post("/tasks", '"name": "pay"'))["id"])]
        await post("/jobs", '"name": "posted", "task": "pay"')
        handles += [await tasks.jobs.run(name) for name in ("filed", "posted")]
        assert [await handle.result() for handle in handles] == [Decimal(digits)] * 3


@sqlite_only
async def test_a_ready_model_is_changed_neither_by_its_validator_nor_its_serializer(tasks):
    class Payment(BaseModel):
        amount: Annotated[Decimal, PlainSerializer(float, when_used="json")]

        @model_validator(mode="after")
        def add_fee(self):
            self.amount += 1
            return self

    @tasks.task
    async def echo(payment: Payment) -> Payment:
        return payment

    sent = Payment(amount="12345678901234567.10")
    async with tasks:
        result = await (await echo.enqueue(sent)).result()
    assert result.amount == sent.amount == Decimal("12345678901234568.10")


@sqlite_only
async def test_a_mask_inside_a_jobs_argument_is_refused(tasks):
    @tasks.task
    async def sync(keys: dict[str, SecretStr]) -> None: ...

    await tasks.jobs.save("sync", task=sync, args={"keys": {"a": "real"}})
    with pytest.raises(InvalidInput, match="keys: it holds a mask"):
        await tasks.jobs.save("sync", args={"keys": {"a": "**********", "b": "new"}})
