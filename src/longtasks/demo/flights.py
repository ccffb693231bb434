"""The demo's task types and jobs."""

import asyncio
import csv
import os
import random
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StringConstraints, WithJsonSchema, create_model

from ..app import LongTasks
from ..errors import TaskError
from ..tasks.context import Context
from ..tasks.files import File
from .airlines import AIRLINES, Flight, ask, flights_of, reserve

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
    return await search(ctx, origin, destination, seconds)


async def search(ctx: Context, origin: str, destination: str, seconds: float) -> list[Flight]:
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


class Booking(BaseModel):
    reference: str
    passenger: str
    flight: Flight


@tasks.task(expose=True, unique=True, timeout="5m")
async def book_flight(
    ctx: Context, origin: Airport, destination: Airport, seconds: Seconds = 30
) -> Booking:
    """Searches for flights, asks which one to book, and pretends to book it."""
    flights = await ctx.step("search", search, ctx, origin, destination, seconds)
    try:
        choice = await ctx.ask("flight", choice_of(flights), "Which flight shall we book?", "1d")
    except TimeoutError:
        raise TaskError("These fares have expired. Search again.", code="expired") from None
    flight = next(flight for flight in flights if flight.number == choice.flight)
    ctx.progress(0, message=f"Booking {flight.number}")
    reference = await ctx.step("book", reserve, flight, key=ctx.id)
    return Booking(reference=reference, passenger=choice.passenger, flight=flight)


def choice_of(flights: list[Flight]) -> Any:
    """The type of the answer. Its schema gives each flight's number a label for the form."""
    options = [
        {"const": f.number, "title": f"€{f.price_eur} · {f.airline} {f.number} · {f.departs}"}
        for f in flights
    ]
    numbers: Any = Literal.__getitem__(tuple(flight.number for flight in flights))
    return create_model(
        "Choice",
        flight=Annotated[numbers, WithJsonSchema({"oneOf": options})],
        passenger=Annotated[str, Field(min_length=1, max_length=80, description="Any name.")],
    )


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
