"""`longtasks tick`: drives the jobs of a host that sleeps when idle."""

import time
from typing import Annotated

import typer

from ..errors import ConfigError, Unavailable
from ..model.names import origin_of
from ..plumbing.durations import Interval
from .loading import AppOption, load
from .terminal import note


def tick(
    url: Annotated[str | None, typer.Argument(help="The server. Default: tick_url.")] = None,
    every: Annotated[
        str | None, typer.Option(help="Repeat for ever, such as 5m. Default: tick_every.")
    ] = None,
    app: AppOption = None,
) -> None:
    settings = load(app, required=False).settings
    if not (url := url or settings.tick_url):
        raise ConfigError("No server is named. Give URL, or set tick_url.")
    if "@" in url:  # it would replace the token, and show in every message
        raise ConfigError("The URL holds a user name or password. Remove it, and set tick_token.")
    origin_of(url)
    url = f"{url.rstrip('/').removesuffix('/jobs/run-due')}/jobs/run-due"
    token = settings.tick_token or settings.admin_token
    headers = {b"Authorization": f"Bearer {token.get_secret_value()}".encode()} if token else {}
    period = Interval.parse(every).rough if every else settings.tick_every
    while True:
        began = time.monotonic()
        try:
            _run_due(url, headers, until=began + period if period else float("inf"))
        except Unavailable as error:
            if not period:
                raise
            note(f"Error: {error}")
        if not period:
            return
        time.sleep(max(began + period - time.monotonic(), 0))


def _run_due(url: str, headers: dict[bytes, bytes], until: float) -> None:
    import httpx

    started = 0
    with httpx.Client(headers=headers, timeout=90) as client:  # a sleeping host wakes slowly
        while True:
            # An open request keeps the host awake. 20 s is within what proxies allow.
            wait = round(min(max(until - time.monotonic(), 0.05), 20), 3)
            try:
                response = client.post(url, params={"wait": wait})
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                raise Unavailable(
                    f"{url} cannot be reached: {error!r}. Is the server up?"
                ) from None
            try:
                answer = response.raise_for_status().json()
                started, remaining = started + len(answer["started"]), answer["remaining"]
            except (httpx.HTTPError, ValueError, KeyError, TypeError):
                said = " ".join(response.text[:300].split())
                raise Unavailable(
                    f"{url} answered {response.status_code}: {said} Check the URL and tick_token."
                ) from None
            if not remaining or time.monotonic() >= until:
                return print(f"Runs started: {started}. Tasks left: {remaining}.", flush=True)
