"""Nightly billing: one invoice for each customer and day, and one charge for each invoice."""

import contextlib
import sqlite3
from collections.abc import Iterator
from datetime import date
from typing import Annotated

from fastapi import Depends
from payments import Declined, SimulatedProvider

from longtasks import Context, LongTasks, Rate, TaskError, TaskFailed

SCHEMA = """
CREATE TABLE IF NOT EXISTS customers (id INTEGER PRIMARY KEY, card TEXT, daily_cents INTEGER);
CREATE TABLE IF NOT EXISTS invoices (
    customer INTEGER, day TEXT, card TEXT, cents INTEGER, status TEXT, charge_id TEXT,
    PRIMARY KEY (customer, day));
"""
tasks = LongTasks()


@contextlib.contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    with contextlib.closing(sqlite3.connect("billing.db", timeout=60)) as db, db:
        db.executescript(SCHEMA)
        yield db


def get_provider() -> SimulatedProvider:
    return SimulatedProvider("simulated-payments.db")


@tasks.task(rate=Rate("10/1s", name="payments"), retries=8, retry_delay="2s")
def charge(
    customer: int, day: date, provider: Annotated[SimulatedProvider, Depends(get_provider)]
) -> int:
    """Pays one invoice, and returns the amount in cents."""
    invoice, which = (customer, str(day)), "WHERE customer = ? AND day = ?"
    with transaction() as db:
        card, cents = db.execute(f"SELECT card, cents FROM invoices {which}", invoice).fetchone()
    try:
        # A task runs at least once: it may die, or lose the answer, after the money has moved.
        # The key names the invoice and not the attempt, so a repeat gets the first charge back.
        charge_id = provider.charge(card, cents, idempotency_key=f"invoice-{customer}-{day}")
    except Declined:
        charge_id = None
    with transaction() as db:
        status = "paid" if charge_id else "declined"
        sql = f"UPDATE invoices SET status = ?, charge_id = ? {which}"
        db.execute(sql, (status, charge_id, *invoice))
    if not charge_id:
        raise TaskError(f"The card of customer {customer} was declined.", code="declined")
    return cents


# Every night must be billed, so one that was missed, or that met a slow run, is made up later.
@tasks.job(cron="0 3 * * *", timezone="Europe/Prague", missed="all", overlap="allow", retries=3)
def bill_customers(ctx: Context) -> dict[str, int]:
    # The due time and not the clock: a late or repeated run still bills its own day.
    assert ctx.scheduled_for, "Start it with `longtasks jobs run bill_customers`."
    day = str(ctx.scheduled_for.date())
    with transaction() as db:
        # An invoice fixes the amount, so a change of price cannot alter a repeated charge.
        db.execute(
            """INSERT INTO invoices SELECT id, ?, card, daily_cents, 'open', NULL FROM customers
            WHERE daily_cents > 0 ON CONFLICT DO NOTHING""",
            (day,),
        )
        invoices = db.execute("SELECT customer FROM invoices WHERE day = ?", (day,)).fetchall()
    # A later attempt gets the same children back, the finished ones included.
    charges = charge.options(parent=ctx).enqueue_many_sync(
        {"customer": customer, "day": day} for (customer,) in invoices
    )
    summary = {"paid": 0, "declined": 0, "cents": 0}
    for done, handle in enumerate(charges, 1):
        try:
            summary["cents"] += handle.result_sync()
            summary["paid"] += 1
        except TaskFailed as failure:
            if failure.code != "declined":  # a declined card is routine; anything else is not
                raise TaskError(f"A charge failed: {failure}", code="unbilled") from None
            summary["declined"] += 1
        ctx.progress(done, len(charges), "Charging customers")
    return summary


@tasks.task
def add_sample_customers(count: int = 50) -> None:
    """The card of every tenth is declined, and the answer for every seventh is lost once."""
    with transaction() as db:
        for n in range(1, count + 1):
            card = "declined" if n % 10 == 0 else "answer-lost" if n % 7 == 0 else "good"
            db.execute("REPLACE INTO customers VALUES (?, ?, ?)", (n, card, 100 * (1 + n % 3)))
