"""Delivering a finished task to a URL. The delivery is itself a task."""

import functools
import json
import ssl
from collections.abc import Callable
from datetime import UTC, datetime

from ..errors import ConfigError, InvalidInput, TaskError, show
from ..model.names import WEBHOOK, origin_of
from ..plumbing.jsontext import dump
from ..settings import Settings
from .attempt_state import AttemptState
from .context import Context
from .definition import Definition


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


def definition(settings: Callable[[], Settings]) -> Definition:
    async def deliver(ctx: Context, url: str, body: str) -> int:
        """Posts a finished task to its webhook."""
        import httpx  # late: most applications send no webhooks, and it takes 4 MB
        from standardwebhooks import Webhook

        if not (secret := settings().webhook_secret):
            raise TaskError("webhook_secret is not set on this worker.")
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": ctx.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(secret.get_secret_value()).sign(ctx.id, now, body),
        }
        # Streamed, so that the receiver's answer is never read into memory.
        async with (
            httpx.AsyncClient(verify=_certificates(), timeout=15, follow_redirects=False) as client,
            client.stream("POST", url, content=body, headers=headers) as response,
        ):
            return response.raise_for_status().status_code

    # From 1 s, doubling to an hour: 35 retries cover about a day.
    options = {"name": WEBHOOK, "queue": "webhooks", "timeout": 30, "retries": 35}
    return Definition(deliver, options)
