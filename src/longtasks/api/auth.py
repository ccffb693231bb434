"""Who is calling, and the signed links that stand in for a header."""

import hashlib
import hmac
import logging
import math
import re
import secrets
import uuid
from typing import Any

from fastapi import Request
from itsdangerous import BadData, URLSafeTimedSerializer
from pydantic import SecretStr
from starlette.exceptions import HTTPException

from ..errors import ConfigError, LongTasksError, NotFound, show
from ..model.records import TaskRow
from ..store import dashboard_sessions
from ..tasks import access, operations
from ..tasks.access import ANONYMOUS, Caller
from ..tasks.service import Service
from .asking import Round
from .checks import Check, Question
from .problems import Unsolved
from .queries import Queries

LINK_LIFETIME = 15 * 60
SESSION_LIFETIME = 12 * 3600
# `admin` cannot be asked again without the host's own credentials, so its yes must soon run out.
CHECKED_SESSION_LIFETIME = 3600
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


class Auth:
    """`admin` and `task` also check the query, last, so that a stranger hears 401 first."""

    def __init__(self, service: Service, user: Any, admin: Any) -> None:
        self._service = service
        self.user_question = None if user is None else Question("`user`", user)
        self.admin_check = None if admin is None else Check("`admin`", admin)
        self.questions = tuple(filter(None, (self.user_question, self.admin_check)))
        self.queries = Queries([question.depends for question in self.questions])
        self._rounds: dict[tuple[object, ...], Round] = {}
        self.anonymous_too = False  # `serve --anonymous`, beside api_tokens
        self.sign_in_url: str | None = None  # the demo's, which signs anyone in without a token
        logging.getLogger("uvicorn.access").addFilter(_hide_links)

    @property
    def has_owners(self) -> bool:
        return (
            bool(self.user_question or self._service.settings.api_tokens) and not self.anonymous_too
        )

    def round_for(self, request: Request) -> Round:
        """`user` and `admin`, for a request to one of the host's own routes."""
        if (key := (request.app, *request.path_params)) not in self._rounds:
            path = "".join(f"/{{{name}}}" for name in request.path_params) or "/"
            self._rounds[key] = Round(path, request.app, (), self.questions)
        return self._rounds[key]

    async def client(self, request: Request) -> Caller:
        """Anyone who may use the client routes."""
        settings = self._service.settings
        owner: Any = None
        if self.user_question:
            owner = self.user_question.answer(request)
            if owner and getattr(owner, "id", None) is not None:  # the host's own user object
                owner = owner.id
        elif settings.api_tokens:
            owner = next(
                (n for n, token in settings.api_tokens.items() if bears(request, token)), None
            )
        admin = (self.admin_check or settings.admin_token) and await self._is_admin(request)
        if isinstance(owner, (str, int, uuid.UUID)) and not isinstance(owner, bool) and owner != "":
            if "\0" in str(owner) or len(str(owner)) > 500:
                raise unauthorized(f"{show(owner)} cannot be an owner's id. Sign in again.")
            return Caller(str(owner), bool(admin))
        if owner and not isinstance(owner, HTTPException):
            raise ConfigError(
                f"`user` returned a value of type {type(owner).__name__}. "
                "Return the owner's id, or an object that has it as `id`."
            )
        # A mistyped token must not quietly start tasks that have no owner.
        mistyped = self.anonymous_too and settings.api_tokens and "authorization" in request.headers
        if admin or not (self.has_owners or mistyped):
            return Caller(None, True) if admin else ANONYMOUS
        remedy = (
            "Sign in." if self.user_question else "Send 'Authorization: Bearer' with your token."
        )
        raise owner or unauthorized(f"No valid credentials came with the request. {remedy}")

    async def _is_admin(self, request: Request) -> bool:
        """On a client route, where the host's own way to refuse an admin must not stop a client."""
        try:
            return await self._admin_refusal(request) is None
        except LongTasksError:
            raise
        except Exception:
            logging.getLogger("longtasks").debug("`admin` refused by raising.", exc_info=True)
            return False

    async def admin(self, request: Request) -> None:
        if refusal := await self._admin_refusal(request) or request.scope.get("longtasks.refusal"):
            raise refusal
        self.queries.check(request)

    async def ticker(self, request: Request) -> None:
        """The holder of tick_token, or an admin."""
        token = self._service.settings.tick_token
        if not bears(request, token) and (refusal := await self._admin_refusal(request)):
            if not token or refusal.status_code != 401:
                raise refusal
            fault = "wrong" if "authorization" in request.headers else "missing"
            raise unauthorized(f"The token is {fault}. Send the server's tick_token.")
        self.queries.check(request)

    async def admin_in_person(self, request: Request) -> None:
        """Not by a dashboard session, which could otherwise renew itself for ever."""
        if refusal := await self._admin_refusal(request, by_session=False):
            raise refusal

    async def _admin_refusal(
        self, request: Request, *, by_session: bool = True
    ) -> HTTPException | None:
        token = self._service.settings.admin_token
        if not (token or self.admin_check):
            return unauthorized(
                "Admin routes are closed. Set LONGTASKS_ADMIN_TOKEN (the admin_token setting), "
                "or pass admin= to router()."
            )
        if bears(request, token) or (by_session and await self._has_session(request)):
            return None
        if self.admin_check:
            value = self.admin_check.answer(request)
            if value is True:
                return None
            if isinstance(value, HTTPException) and not isinstance(value, Unsolved):
                return value
        return unauthorized("This is for admins. Send an admin's credentials, such as admin_token.")

    async def task(self, request: Request, *, by_link: bool = True) -> tuple[TaskRow, Caller]:
        """The task in the path, if the caller may see it."""
        task_id = request.path_params["id"]
        token = by_link and request.scope["query_string"] and request.query_params.get("token")
        if token and await self.verify("task", token, LINK_LIFETIME) == task_id:
            self.queries.check(request)
            return await operations.get(self._service, task_id), ANONYMOUS
        try:  # the token may be the host's own, for `user` to read
            caller = await self.client(request)
            row = await access.task(self._service, caller, task_id)
        except (HTTPException, NotFound):
            if token and _is_link(token):
                raise unauthorized(
                    "This link is wrong or has expired. Ask for a new one."
                ) from None
            raise
        self.queries.check(request)
        return row, caller

    async def dashboard_link(self, lifetime: int = SESSION_LIFETIME) -> str:
        """Begins a session, and returns the token of the link that signs a browser in to it."""
        session = secrets.token_hex(16)
        await self._service.write(dashboard_sessions.begin, session, lifetime)
        return await self.sign("link", session)

    def session_lifetime(self, request: Request) -> int:
        by_token = bears(request, self._service.settings.admin_token)
        return SESSION_LIFETIME if by_token else CHECKED_SESSION_LIFETIME

    async def sign_in(self, request: Request, link: str) -> tuple[str, int]:
        """The cookie of the link's session, and the seconds that it lasts."""
        session = await self.verify("link", link, LINK_LIFETIME)
        if not (
            session and (left := await self._service.read(dashboard_sessions.seconds_left, session))
        ):
            raise unauthorized("This sign-in link is wrong or has expired. Ask for a new one.")
        if await self._session(request) != session:
            await self.sign_out(request)  # once its cookie is replaced, nothing else could end it
        return await self.sign("session", session), math.ceil(left)

    async def sign_out(self, request: Request) -> None:
        if session := await self._session(request):
            await self._service.write(dashboard_sessions.end, session)

    async def _session(self, request: Request) -> str | None:
        """The id in the request's cookie. The session may have ended since."""
        if "longtasks_" not in request.headers.get("cookie", ""):
            return None
        cookie = request.cookies.get(await self.cookie_name())
        return await self.verify("session", cookie, SESSION_LIFETIME) if cookie else None

    async def _has_session(self, request: Request) -> bool:
        session = await self._session(request)
        return bool(session and await self._service.read(dashboard_sessions.seconds_left, session))

    async def cookie_name(self) -> str:
        """Cookies ignore ports, so two applications on one host need two names."""
        secret = (await self._service.open()).secret
        return f"longtasks_{hashlib.sha256(secret.encode()).hexdigest()[:8]}"

    async def _signer(self, purpose: str) -> URLSafeTimedSerializer:
        # A new admin_token ends the dashboard's links and sessions.
        token = self._service.settings.admin_token if purpose != "task" else None
        key = (await self._service.open()).secret + (token.get_secret_value() if token else "")
        return URLSafeTimedSerializer(key, purpose, signer_kwargs={"digest_method": hashlib.sha256})

    async def sign(self, purpose: str, value: str) -> str:
        return (await self._signer(purpose)).dumps(value)

    async def verify(self, purpose: str, token: str, lifetime: int) -> str | None:
        try:
            return str((await self._signer(purpose)).loads(token, max_age=lifetime))
        except BadData:
            return None
