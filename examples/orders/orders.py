"""An order, from its charge to its shipment, as one function that waits for days."""

import contextlib
import os
import secrets
from typing import Annotated, Literal

import providers
from fastapi import Depends, FastAPI, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, Field

from longtasks import Conflict, Context, LongTasks, NotFound, Task, TaskError

CENTS = {"kettle": 4900, "teapot": 2500}
COOLING_OFF = os.environ.get("COOLING_OFF", "1d")
MANAGER_TOKEN = os.environ["MANAGER_TOKEN"]
tasks = LongTasks()


class Address(BaseModel, str_strip_whitespace=True):
    street: Annotated[str, Field(min_length=1, max_length=200)]
    city: Annotated[str, Field(min_length=1, max_length=100)]


class Review(BaseModel):
    approved: bool


def charge(card: str, cents: int, key: str) -> str:
    try:
        return providers.charge(card, cents, idempotency_key=key)
    except providers.Refused as refusal:
        raise TaskError(str(refusal), code="declined") from None


@tasks.task(retries=8)
def ship(order_id: str, item: str, address: Address) -> str:
    """Returns the tracking number."""
    if providers.find("refund", f"{order_id}:refund"):  # an admin has retried a refunded order
        raise TaskError("This order was refunded. Place a new one.", code="refunded")
    where = f"{address.street}, {address.city}"
    try:
        return providers.ship(item, where, idempotency_key=f"{order_id}:ship")
    except providers.Refused as refusal:
        raise TaskError(str(refusal), code="undeliverable") from None


@tasks.task(retries=8)
def refund(order: Task) -> str | None:
    """Returns the refund's id, if one was due."""
    # Ask the providers, and not the order's steps: one that was cut off has no stored result,
    # although the money or the parcel may have gone.
    charge_id = providers.find("charge", f"{order.id}:charge")
    if not charge_id or providers.find("shipment", f"{order.id}:ship"):
        return None
    return providers.refund(charge_id, idempotency_key=f"{order.id}:refund")


@tasks.task(expose=True, retries=3, on_failure=refund, on_cancel=refund)
async def fulfil(ctx: Context, item: Literal["kettle", "teapot"], card: str) -> str:
    # After each wait this runs again from the top, so whatever has an effect is inside a step.
    # A step that is cut off runs again too. Its key is the same each time, so it charges once.
    await ctx.step("charge", charge, card, CENTS[item], f"{ctx.id}:charge")
    try:
        address = await ctx.ask("address", Address, prompt="Where shall we send it?", timeout="7d")
        review = await ctx.receive("review", Review, timeout="3d")
    except TimeoutError as error:
        raise TaskError(str(error), code="expired") from None
    if not review.approved:
        raise TaskError("We cannot accept this order.", code="rejected")
    await ctx.sleep("cooling off", COOLING_OFF)
    return await ctx.step("ship", ship, ctx.id, item, address)


def manager(bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> None:
    if not secrets.compare_digest(bearer.credentials.encode(), MANAGER_TOKEN.encode()):
        raise HTTPException(403, "Only a manager reviews orders.")


app = FastAPI()
app.include_router(tasks.router())


@app.post("/orders/{order_id}/review", status_code=204, dependencies=[Depends(manager)])
async def review_order(order_id: str, review: Review) -> None:
    """It may come before the customer has answered. Only an order's first review counts."""
    order = tasks.handle(order_id)
    try:
        with contextlib.suppress(NotFound):
            if (await order.get()).name == fulfil.name:
                return await order.send("review", review, key="review")
    except Conflict:
        raise HTTPException(409, "That order has ended.") from None
    raise HTTPException(404, "There is no such order.")
