"""Only a true value from `admin` or an `expose` check admits."""

import asyncio
import functools
from collections.abc import AsyncIterator
from types import SimpleNamespace
from typing import Annotated

import pytest
from fastapi import Depends, Header, HTTPException
from fastapi.responses import RedirectResponse

from longtasks import ConfigError

from ..conftest import serving, sqlite_only
from .support import ALICE, problem, user

pytestmark = sqlite_only


async def test_a_signed_out_caller_is_no_admin_and_the_log_says_why_once(tasks, caplog):
    def account(name=Depends(user)):
        return name and SimpleNamespace(is_superuser=name == "alice")

    def superuser(account=Depends(account)):
        return account and account.is_superuser

    async with serving(tasks, admin=superuser) as client:
        problem(await client.get("/ops/stats"), 401)
        problem(await client.post("/tasks", json={"name": "hidden"}), 401)
        assert (await client.get("/ops/stats", headers=ALICE)).status_code == 200
        assert (await tasks.list()).items == []
    (warning,) = [message for message in caplog.messages if "returned None" in message]
    assert "superuser" in warning and "return True" in warning


def plain(role: str = Header("")) -> None: ...
async def quoted(role: str = Header("")) -> "None": ...
def described() -> Annotated[None, "raises to refuse"]: ...


async def yielding() -> AsyncIterator[None]:
    yield


def quoted_yielding() -> "Generator[None, None, None]":  # noqa: F821
    yield


class Requires:
    def __init__(self) -> None: ...
    def __call__(self, role: str = Header("")) -> None: ...


@pytest.mark.parametrize(
    "check",
    [
        *(plain, quoted, described, yielding, quoted_yielding, Requires(), Requires().__call__),
        *(functools.partial(plain, role="boss"), functools.partial(Requires())),
    ],
)
def test_a_check_annotated_none_is_refused_at_start_up(tasks, check):
    with pytest.raises(ConfigError, match=r"`admin`.*None.*return True"):
        tasks.router(admin=check)

    @tasks.task(expose=Depends(check))
    async def checked() -> None: ...

    with pytest.raises(ConfigError, match=r"`expose` check of checked.*return True"):
        tasks.router()


def optional() -> "None | Account":  # noqa: F821, RUF036
    return "an account"


async def yields_a_yes() -> "AsyncGenerator[bool, None]":  # noqa: F821
    yield True


@pytest.mark.parametrize("check", [Requires, optional, yields_a_yes])
async def test_a_check_that_only_mentions_none_still_admits(tasks, check):
    async with serving(tasks, admin=check) as client:
        assert (await client.get("/ops/stats")).status_code == 200


async def test_an_admin_check_with_an_exception_of_its_own_does_not_stop_clients(tasks):
    def staff():
        raise PermissionError

    async with serving(tasks, user=user, admin=staff) as client:
        started = await client.post("/tasks/double", headers=ALICE)
        assert started.status_code == 202 and "args" not in started.json()
        problem(await client.post("/tasks/double"), 401)
        with pytest.raises(PermissionError):  # for the host's exception handler
            await client.get("/ops/stats", headers=ALICE)


async def says_no():
    return False


@pytest.mark.parametrize(
    ("slip", "remedy"),
    [
        (lambda: says_no(), "Await it"),
        (lambda: asyncio.get_running_loop().create_future(), "Await it"),
        (lambda: (role == "boss" for role in ()), "evaluate it"),
        (yielding, "evaluate it"),
        (lambda: "name".isupper, "Call"),
        (lambda: PermissionError, "Call"),
        (lambda: RedirectResponse("/login"), "raise an HTTPException"),
        (lambda: PermissionError("no"), "Raise it"),
        (lambda: HTTPException(403), "Raise it"),
    ],
)
async def test_a_slip_is_an_error_and_never_a_yes(make_tasks, slip, remedy):
    async def dependency():
        return slip()

    for role, path in ("admin", "/ops/link"), ("user", "/tasks/double"), (None, "/tasks/checked"):
        tasks = make_tasks()

        @tasks.task(expose=Depends(dependency))
        async def checked() -> None: ...

        async with serving(tasks, **{role: dependency} if role else {}) as client:
            with pytest.raises(ConfigError, match=remedy):
                await client.post(path)
            assert (await tasks.list()).items == []
