"""Who is calling, and the signed links that stand in for a header."""

import hashlib
import hmac
import logging
import re
import uuid
from contextlib import AsyncExitStack
from typing import Any, NamedTuple

from fastapi import Request, Response
from itsdangerous import BadData, URLSafeTimedSerializer
from pydantic import SecretStr
from starlette.exceptions import HTTPException

from ..dependencies import Dependencies, Unsolved
from ..errors import ConfigError, NotFound, no_such_task, show
from ..service import Service
from ..values import TaskRow

LINK_LIFETIME = 15 * 60
SESSION_LIFETIME = 12 * 3600
_LINK = r"[\w.-]+\.[\w-]{6,7}\.[\w-]{43}"  # value, time, signature
_is_link = re.compile(_LINK).fullmatch


def _hide_links(record: logging.LogRecord) -> bool:
    """Or whoever reads the access log could sign in to the dashboard."""
    if isinstance(record.args, tuple):
        record.args = tuple(
            re.sub(f"token={_LINK}", "token=***", arg) if isinstance(arg, str) else arg
            for arg in record.args
        )
    return True


class Caller(NamedTuple):
    owner: str | None
    admin: bool

    def may_see(self, row: TaskRow) -> bool:
        return self.admin or row.owner in (None, self.owner)


ANONYMOUS = Caller(None, False)


def unauthorized(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def bears(request: Request, token: SecretStr | None) -> bool:
    if token is None:
        return False
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    expected = token.get_secret_value().encode()
    return scheme.lower() == "bearer" and hmac.compare_digest(
        given.strip().encode("latin-1"), expected
    )


async def solve(dependency: Dependencies, request: Request, *, with_body: bool = False) -> Any:
    """A dependency's value, or the `HTTPException` with which it refuses."""
    if "longtasks.response" not in request.scope:
        request.scope["longtasks.response"] = Response(status_code=204)  # so it has no headers
    try:
        async with AsyncExitStack() as stack:
            values = await dependency.solve(
                stack,
                request.app,
                request if with_body else Request(request.scope),  # the body is the route's
                request.scope["longtasks.response"],
            )
    except HTTPException as refusal:
        return refusal
    return values["value"]


def passes(value: object) -> bool:
    """A check that only raises returns None, which is a yes."""
    return value is None or (bool(value) and not isinstance(value, HTTPException))


class Auth:
    def __init__(self, service: Service, user: Any, admin: Any) -> None:
        self._service = service
        self._user = None if user is None else Dependencies.one(user)
        self._admin = None if admin is None else Dependencies.one(admin)
        self.anonymous_too = False  # `serve --anonymous`, beside api_tokens
        logging.getLogger("uvicorn.access").addFilter(_hide_links)

    @property
    def has_owners(self) -> bool:
        return bool(self._user or self._service.settings.api_tokens) and not self.anonymous_too

    async def client(self, request: Request) -> Caller:
        """Anyone who may use the client routes."""
        settings = self._service.settings
        owner: Any = None
        if self._user:
            owner = await solve(self._user, request)
        elif settings.api_tokens:
            owner = next(
                (n for n, token in settings.api_tokens.items() if bears(request, token)), None
            )
        admin = (self._admin or settings.admin_token) and await self._admin_refusal(request) is None
        if isinstance(owner, (str, int, uuid.UUID)) and not isinstance(owner, bool) and owner != "":
            if "\0" in str(owner) or len(str(owner)) > 500:
                raise unauthorized(f"{show(owner)} cannot be an owner's id. Sign in again.")
            return Caller(str(owner), bool(admin))
        if owner and not isinstance(owner, HTTPException):
            raise ConfigError(f"`user` returned a {type(owner).__name__}. Return the owner's id.")
        # A mistyped token must not quietly start tasks that have no owner.
        mistyped = self.anonymous_too and settings.api_tokens and "authorization" in request.headers
        if admin or not (self.has_owners or mistyped):
            return Caller(None, True) if admin else ANONYMOUS
        remedy = "Sign in." if self._user else "Send 'Authorization: Bearer' with your token."
        raise owner or unauthorized(f"No valid credentials came with the request. {remedy}")

    async def admin(self, request: Request) -> None:
        if refusal := await self._admin_refusal(request) or request.scope.get("longtasks.refusal"):
            raise refusal

    async def admin_in_person(self, request: Request) -> None:
        """Not by a dashboard session, which could otherwise renew itself for ever."""
        if refusal := await self._admin_refusal(request, by_session=False):
            raise refusal

    async def _admin_refusal(
        self, request: Request, *, by_session: bool = True
    ) -> HTTPException | None:
        token = self._service.settings.admin_token
        if not (token or self._admin):
            return unauthorized(
                "Admin routes are closed. Set admin_token, or pass admin= to router()."
            )
        if bears(request, token) or (by_session and await self._has_session(request)):
            return None
        if self._admin:
            value = await solve(self._admin, request)
            if passes(value):
                return None
            if isinstance(value, HTTPException) and not isinstance(value, Unsolved):
                return value
        return unauthorized("This is for admins. Send an admin's credentials, such as admin_token.")

    async def task(self, request: Request, *, by_link: bool = True) -> tuple[TaskRow, Caller]:
        """The task in the path, if the caller may see it."""
        task_id = request.path_params["id"]
        token = by_link and request.scope["query_string"] and request.query_params.get("token")
        if token and await self.verify("task", token, LINK_LIFETIME) == task_id:
            return await self._service.get(task_id), ANONYMOUS
        try:  # the token may be the host's own, for `user` to read
            caller = await self.client(request)
            row = await self._service.get(task_id, whole=caller.admin)
            if not caller.may_see(row):
                raise no_such_task(task_id)
        except (HTTPException, NotFound):
            if token and _is_link(token):
                raise unauthorized(
                    "This link is wrong or has expired. Ask for a new one."
                ) from None
            raise
        return row, caller

    async def _has_session(self, request: Request) -> bool:
        if "longtasks_" not in request.headers.get("cookie", ""):
            return False
        cookie = request.cookies.get(await self.cookie_name())
        return bool(cookie and await self.verify("session", cookie, SESSION_LIFETIME))

    async def cookie_name(self) -> str:
        """Cookies ignore ports, so two applications on one host need two names."""
        secret = (await self._service.open()).secret
        return f"longtasks_{hashlib.sha256(secret.encode()).hexdigest()[:8]}"

    async def _signer(self, purpose: str) -> URLSafeTimedSerializer:
        # A new admin_token ends the dashboard's links and sessions.
        token = self._service.settings.admin_token if purpose != "task" else None
        key = (await self._service.open()).secret + (token.get_secret_value() if token else "")
        return URLSafeTimedSerializer(key, purpose, signer_kwargs={"digest_method": hashlib.sha256})

    async def sign(self, purpose: str, value: str = "admin") -> str:
        return (await self._signer(purpose)).dumps(value)

    async def verify(self, purpose: str, token: str, lifetime: int) -> str | None:
        try:
            return str((await self._signer(purpose)).loads(token, max_age=lifetime))
        except BadData:
            return None
