"""The demo's task types and jobs."""

import asyncio
import csv
import os
import random
from typing import Annotated

from pydantic import Field, StringConstraints

from ..app import LongTasks
from ..errors import TaskError
from ..tasks.context import Context
from ..tasks.files import File
from .airlines import AIRLINES, Flight, ask, flights_of

# A project's longtasks.toml may be in the folder. Its database, jobs and queues are not the demo's,
# and its api_tokens would lift the rule that only loopback names are served.
_DATABASE = os.environ.get("LONGTASKS_DATABASE_URL") or "sqlite:///longtasks-demo.db"
tasks = LongTasks(database_url=_DATABASE, jobs={}, queues=None, api_tokens={})

Airport = Annotated[
    str,
    StringConstraints(pattern="^[A-Za-z]{3}$", to_upper=True),
    Field(description="An airport's three-letter code.", examples=["PRG", "LIS"]),
]
Seconds = Annotated[float, Field(ge=0, le=120, description="How long the search takes.")]


@tasks.task(expose=True, unique=True, timeout="5m")
async def find_flights(
    ctx: Context, origin: Airport, destination: Airport, seconds: Seconds = 30
) -> list[Flight]:
    """Asks ten simulated airlines for flights, and returns them cheapest first."""
    if origin == destination:
        raise TaskError("Pick two different airports.", code="same_airport")
    saved = ctx.saved or {"asked": 0, "found": []}
    found = [Flight(**flight) for flight in saved["found"]]
    for asked, airline in list(enumerate(AIRLINES))[saved["asked"] :]:
        ctx.progress(asked, len(AIRLINES), f"Asking {airline}")
        offers = await ask(airline, origin, destination, seconds / len(AIRLINES))
        for flight in offers:
            ctx.emit(flight)
        found += offers
        ctx.log(f"{airline} offered {len(offers)}")
        await ctx.checkpoint({"asked": asked + 1, "found": found})
    ctx.progress(len(AIRLINES), len(AIRLINES), f"Found {len(found)} flights")
    return sorted(found, key=lambda flight: flight.price_eur)


@tasks.job(title="Refresh fares", every="20s", start_at="0s", retention="2h")
async def refresh_fares(ctx: Context) -> int:
    """Pretends to fetch each airline's fares."""
    for done, airline in enumerate(AIRLINES):
        ctx.progress(done, len(AIRLINES), f"Fetching fares from {airline}")
        await asyncio.sleep(random.uniform(0.6, 1.8))
    return len(AIRLINES)


@tasks.job(title="Check an airline's feed", every="15s", start_at="0s", retention="2h")
async def check_feed(ctx: Context) -> str:
    """Fails about one time in four, so that the dashboard has failures to show."""
    airline = random.choice(list(AIRLINES))
    ctx.log(f"Calling {airline}")
    await asyncio.sleep(random.uniform(0.2, 1.5))
    if random.random() < 0.25:
        raise TaskError(f"{airline} did not answer (a simulated outage).", code="feed_down")
    return f"{airline} is up."


@tasks.task(queue="mail", limit=2, retention="2h")
async def send_alert(ctx: Context, subscriber: int) -> None:
    """Pretends to send one fare alert."""
    await asyncio.sleep(random.uniform(1, 4))
    ctx.log(f"Pretended to write to subscriber {subscriber}")


@tasks.job(title="Send fare alerts", every="1m", start_at="0s", queue="mail", retention="2h")
async def send_fare_alerts(ctx: Context) -> int:
    """Starts a child task for each subscriber."""
    subscribers = range(1, random.Random(ctx.id).randint(5, 14))  # the same in every attempt
    alerts = await send_alert.options(parent=ctx).enqueue_many(
        {"subscriber": subscriber} for subscriber in subscribers
    )
    for done, alert in enumerate(alerts):
        ctx.progress(done, len(alerts), "Sending")
        await alert.result()
    return len(alerts)


@tasks.job(title="Export the timetable", cron="30 2 * * 1-5", timezone="Europe/Prague")
def export_timetable(ctx: Context, origin: Airport = "PRG", destination: Airport = "LIS") -> File:
    """Writes a route's flights as a CSV file."""
    timetable = ctx.file(f"{origin}-{destination}.csv")
    with timetable.open("w", newline="") as out:
        rows = csv.DictWriter(out, list(Flight.model_fields))
        rows.writeheader()
        for airline in AIRLINES:
            rows.writerows(f.model_dump() for f in flights_of(airline, origin, destination))
    return timetable
