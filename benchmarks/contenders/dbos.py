"""DBOS at its defaults, on the same kind of database. It takes part in `steps` only."""

import contextlib

from dbos import DBOS

from . import URL


@DBOS.step()
async def identity(number: int) -> int:
    return number


@DBOS.workflow()
async def stepper(count: int) -> int:
    return sum([await identity(number) for number in range(count)])


async def connect(install=False):
    DBOS(config={"name": "benchmark", "system_database_url": URL})


@contextlib.asynccontextmanager
async def running():
    DBOS.launch()
    try:
        yield
    finally:
        DBOS.destroy()


async def start_steps(count):
    return await DBOS.start_workflow_async(stepper, count)


async def result(handle):
    return await handle.get_result()


async def stored_steps(handle):
    return [step["output"] for step in await DBOS.list_workflow_steps_async(handle.workflow_id)]
