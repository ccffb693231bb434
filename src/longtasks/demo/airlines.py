"""Simulated airlines. Nothing here is real, and a route always gets the same flights."""

import asyncio
import random

from pydantic import BaseModel

AIRLINES = {
    "Aurora Air": "AU",
    "Blue Heron": "BH",
    "Cirrus Lines": "CL",
    "Dandelion": "DN",
    "Eastwind": "EW",
    "Fjord Flyer": "FF",
    "Gull Express": "GX",
    "Halcyon": "HC",
    "Ibis Airways": "IA",
    "Juniper Jet": "JJ",
}


class Flight(BaseModel):
    airline: str
    number: str
    origin: str
    destination: str
    departs: str
    arrives: str
    minutes: int
    stops: int
    price_eur: int


def _clock(minutes: int) -> str:
    return f"{minutes // 60:02}:{minutes % 60:02}"


async def ask(airline: str, origin: str, destination: str, seconds: float) -> list[Flight]:
    await asyncio.sleep(seconds)
    return flights_of(airline, origin, destination)


async def reserve(flight: Flight, key: str) -> str:
    """The booking's reference. As at a real airline, a repeated key books nothing more."""
    await asyncio.sleep(0.5)
    dice = random.Random(f"{flight.number} {key}")
    return "".join(dice.choices("ABCDEFGHJKLMNPQRSTUVWXYZ23456789", k=6))


def flights_of(airline: str, origin: str, destination: str) -> list[Flight]:
    direct = random.Random(str(sorted((origin, destination)))).randrange(95, 200, 5)
    dice = random.Random(f"{airline} {origin} {destination}")
    flights = []
    for number in dice.sample(range(100, 1000), dice.randint(1, 2)):
        stops = dice.choice((0, 0, 1))
        departs = dice.randrange(6 * 60, 18 * 60, 5)
        minutes = direct + dice.randrange(0, 20, 5) + stops * dice.randrange(60, 130, 5)
        flights.append(
            Flight(
                airline=airline,
                number=f"{AIRLINES[airline]}{number}",
                origin=origin,
                destination=destination,
                departs=_clock(departs),
                arrives=_clock(departs + minutes),
                minutes=minutes,
                stops=stops,
                price_eur=dice.randint(79, 260) - 30 * stops,
            )
        )
    return flights
