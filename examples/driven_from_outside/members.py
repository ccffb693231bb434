"""A club on a host that sleeps when idle. `longtasks tick` drives each member's job."""

from datetime import datetime
from typing import Annotated

from fastapi import FastAPI, Path

from longtasks import Context, LongTasks

tasks = LongTasks()
app = FastAPI()
app.include_router(tasks.router())


@tasks.task
def send_invoice(ctx: Context, member: int) -> None:
    """The task's id is the same in each attempt, so an interrupted run sends no second invoice."""
    with open(f"invoice-{ctx.id}.txt", "w") as invoice:
        invoice.write(f"Member {member} owes the fee for a year and a day.\n")


@app.put("/members/{member}")
async def join(member: Annotated[int, Path(ge=1, le=10**9)]) -> dict[str, datetime | None]:
    """Saving the same job again moves no due time."""
    job = await tasks.jobs.save(
        f"invoice-{member}",
        task=send_invoice,
        args={"member": member},
        start_at="0s",
        every="a year and a day",
        count_from="success",
    )
    return {"next_invoice_at": job.next_run_at}
