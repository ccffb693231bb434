"""The host's OpenAPI document, with our router in it."""

import enum
import re
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from fastapi import Depends, FastAPI, Header, Security
from fastapi.security import APIKeyHeader, OAuth2PasswordBearer
from pydantic import BaseModel, Field, create_model

from longtasks import File, LongTasks
from longtasks.api.schema_names import OUR_SCHEMAS

from ..conftest import serving, sqlite_only
from .support import start

pytestmark = [sqlite_only, pytest.mark.filterwarnings("error")]


class Kind(enum.StrEnum):
    A = "a"


class Leaf(BaseModel):
    shape: Literal["leaf"]
    price: Decimal  # so that it differs between a request and a response
    kind: Kind


class Branch(BaseModel):
    shape: Literal["branch"]
    parts: "list[Annotated[Leaf | Branch, Field(discriminator='shape')]]"


def host(**options):
    app = FastAPI(**options)

    @app.post("/trees", tags=["trees"])
    def plant(tree: Branch) -> None: ...

    for name in "Task", "Job", "Error", "Page", "Progress", "Health", "JobSpec", "GrowArguments":
        model = create_model(name, own=int)
        app.get(f"/{name}", name=name, tags=["own"], response_model=model)(lambda: None)
    return app


def references(part):
    if isinstance(part, str) and part.startswith("#/"):
        yield part
    for inner in part.values() if isinstance(part, dict) else part if type(part) is list else ():
        yield from references(inner)


async def test_the_hosts_document_is_unchanged_but_for_our_additions(tasks):
    @tasks.task(expose=True)
    async def grow(tree: Branch) -> Branch:
        return tree

    options = {"generate_unique_id_function": lambda route: f"{route.tags[0]}-{route.name}"}
    before = host(**options).openapi()
    async with serving(tasks, host(**options)) as client:
        after = (await client.get("/openapi.json")).json()
        await start(client, "double")
    old, new = before["components"]["schemas"], after["components"]["schemas"]
    assert {path: after["paths"][path] for path in before["paths"]} == before["paths"]
    assert {name: new[name] for name in new if not name.startswith("LongTasks")} == old
    assert {reference.rpartition("/")[2] for reference in references(after)} <= new.keys()
    ids = [op["operationId"] for path in after["paths"].values() for op in path.values()]
    assert len(set(ids)) == len(ids) and {"start_grow", "longtasks_get_task"} <= set(ids)
    assert new["LongTasksGrowArguments"]["properties"]["tree"]["$ref"].endswith("Branch-Input")


def test_each_operation_declares_the_credentials_that_it_needs(tasks):
    bearer, key = OAuth2PasswordBearer("token"), APIKeyHeader(name="X-Plan")

    def owner(token=Depends(bearer)): ...
    def staff(
        token: Annotated[str, Security(bearer, scopes=["admin"])], x_reason: str = Header()
    ): ...

    @tasks.task(expose=Depends(key))
    async def checked() -> None: ...

    (app := FastAPI()).include_router(tasks.router(user=owner, admin=staff))
    security, reasons = {}, set()
    for path, operations in app.openapi()["paths"].items():
        for method, operation in operations.items():
            security[f"{method} {path}"] = operation.get("security")
            if any(one["name"] == "x-reason" for one in operation.get("parameters", ())):
                reasons.add(f"{method} {path}")
    client, admin = [{"OAuth2PasswordBearer": []}], [{"OAuth2PasswordBearer": ["admin"]}]
    assert security.pop("get /ops/health") is None
    assert security.pop("post /tasks/checked") == [*client, {"APIKeyHeader": []}]
    assert security == {name: admin if name in reasons else client for name in security}
    assert {"get /jobs", "post /tasks", "get /ops/stats"} <= reasons
    assert not {"get /tasks/{id}", "post /tasks/double", "get /tasks/{id}/events"} & reasons


def test_a_tasks_model_never_takes_one_of_our_names(database_url):
    tasks = LongTasks(database_url=database_url)

    def schemas():
        (app := FastAPI()).include_router(tasks.router())
        return app.openapi()["components"]["schemas"]

    @tasks.task(expose=True)
    def export() -> File: ...

    before = schemas()
    ours = {re.split("[_-]", name)[0] for name in before if name.startswith("LongTasks")}
    assert {n.removeprefix("LongTasks") for n in ours if "Arguments" not in n} <= OUR_SCHEMAS

    for name in "Task", "Error", "File":
        model = create_model(name, own=int)

        @tasks.task(expose=True, name=f"echo_{name.lower()}")
        def echo(value: model) -> model: ...

    after = schemas()
    for name in "Task", "Error", "File":
        assert after[f"LongTasks{name}"] == before[f"LongTasks{name}"]
        assert list(after[f"LongTasksApp{name}"]["properties"]) == ["own"]
    assert [name for name in after if re.search("__[a-zA-Z]", name)] == []
