"""A job's whole life, from a script. The server, another process, runs it."""

import asyncio

from reports import sales_report, tasks


async def main() -> None:
    weekdays = {"cron": "0 7 * * 1-5", "timezone": "Europe/Prague"}
    print("Preview:", *await tasks.jobs.preview(**weekdays, count=2))

    job = await tasks.jobs.save("north", task=sales_report, args={"region": "north"}, **weekdays)
    print("Created:", job.schedule)
    print("Edited:", (await tasks.jobs.save("north", every="2d")).schedule)
    print((await tasks.jobs.pause("north")).paused_reason)
    print("Resumed, next at", (await tasks.jobs.resume("north")).next_run_at)

    run = await tasks.jobs.run("north")
    print(await run.result(timeout=60))
    print("History:", *(run.status for run in (await tasks.jobs.runs("north")).items))
    await tasks.jobs.delete("north")


if __name__ == "__main__":
    asyncio.run(main())
