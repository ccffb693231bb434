"""Delivering a finished task to a URL. The delivery is itself a task."""

import functools
import json
import random
import ssl
import time
from collections.abc import Callable
from datetime import UTC, datetime

from ..errors import ConfigError, InvalidInput, TaskError, show
from ..model.endings import Policy
from ..model.names import WEBHOOK, origin_of
from ..plumbing.durations import retry_after
from ..plumbing.jsontext import dump
from ..settings import Settings
from .attempt_state import AttemptState
from .context import Context, Retry
from .definition import Definition

# From 1 s, doubling to an hour, these cover three days.
_POLICY = Policy(timeout=30, retries=84)
_LONGEST_WAIT = 86400  # that a receiver can ask for


def target(url: str, base: str, settings: Settings, *, from_client: bool) -> str:
    """What is stored with a task that has a webhook."""
    origin = origin_of(url)
    if len(url) > 2000:
        raise InvalidInput(f"webhook: {show(url)} is too long. Use at most 2,000 characters.")
    if from_client and origin not in settings.webhook_origins:
        raise InvalidInput(
            f"webhook: {show(origin)} is not allowed. Use an origin listed in webhook_origins."
        )
    if not settings.webhook_secret:
        kind = InvalidInput if from_client else ConfigError
        raise kind("Webhooks are signed, so set webhook_secret first.")
    return dump({"url": url, "base": base, "retention": settings.retention})


def bequest(base: str, settings: Settings) -> dict[str, object]:
    """What a task keeps among its overrides, for the webhooks of the tasks that it starts."""
    return {"base": base} if base and settings.webhook_secret else {}


def inherited(starter: AttemptState | None) -> str:
    """The router's prefix under which the running task was started, on whichever server."""
    overrides = starter and starter.claim.overrides
    return json.loads(overrides).get("base", "") if overrides else ""


@functools.cache
def _certificates() -> ssl.SSLContext:
    """Loaded once: it takes long enough to stall the application's loop."""
    import httpx

    return httpx.create_ssl_context()


def _put_off(attempt: int, status: int, asked: float) -> Exception:
    """`Retry` uses up no retry, so this keeps the backoff and the end that failures have."""
    if not (tries := attempt % (_POLICY.retries + 1)):  # the count goes on after a retry by hand
        return TaskError(f"The receiver still answers {status}.", code="undelivered")
    return Retry(max(min(asked, _LONGEST_WAIT), _POLICY.backoff(tries - 1, random.random())))


def definition(settings: Callable[[], Settings]) -> Definition:
    async def deliver(ctx: Context, url: str, body: str) -> int:
        """Posts a finished task to its webhook."""
        import httpx  # late: most applications send no webhooks, and it takes 4 MB
        from standardwebhooks import Webhook

        if not (secret := settings().webhook_secret):
            raise TaskError("webhook_secret is not set on this worker.")
        now = datetime.now(UTC)
        keys = map(Webhook, secret.get_secret_value().split())  # several, during a rotation
        headers = {
            "content-type": "application/json",
            "webhook-id": ctx.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(key.sign(ctx.id, now, body) for key in keys),
        }
        # Streamed, so that the receiver's answer is never read into memory.
        async with (
            httpx.AsyncClient(verify=_certificates(), timeout=15, follow_redirects=False) as client,
            client.stream("POST", url, content=body, headers=headers) as response,
        ):
            status = response.status_code
        if status == 410:
            raise TaskError("The receiver answered 410: it wants no more webhooks.", code="gone")
        asked = retry_after(response.headers.get("retry-after", ""), time.time())
        if asked is not None and not response.is_success:
            ctx.log(f"The receiver answered {status}, with Retry-After.")
            raise _put_off(ctx.attempt, status, asked)
        return response.raise_for_status().status_code

    return Definition(deliver, {"name": WEBHOOK, "queue": "webhooks", **_POLICY._asdict()})
