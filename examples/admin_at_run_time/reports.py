"""An application with one task type and no declared jobs: its admins make them."""

from typing import Literal

from longtasks import Context, LongTasks

tasks = LongTasks()


@tasks.task
async def sales_report(ctx: Context, region: Literal["north", "south"]) -> str:
    return f"Sales in the {region} up to {ctx.scheduled_for:%Y-%m-%d %H:%M %Z}"
