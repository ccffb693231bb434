"""The least that a FastAPI application must do to start a peer's task and to poll it."""

import contextlib
import importlib
import os

from fastapi import FastAPI, HTTPException
from pydantic import BaseModel

contender = importlib.import_module(f"{__package__}.{os.environ['BENCHMARK_CONTENDER']}")


class Arguments(BaseModel):
    due: float = 0


@contextlib.asynccontextmanager
async def lifespan(app):
    await contender.connect()
    yield


app = FastAPI(lifespan=lifespan)


@app.post("/tasks/noop", status_code=202)
async def start(arguments: Arguments):
    return {"id": await contender.enqueue(arguments.due)}


@app.get("/tasks/{id}")
async def poll(id: str):
    if not (outcome := await contender.outcome(id)):
        raise HTTPException(404)
    return {"id": id, "result": outcome}


@app.get("/ops/health")
async def health():
    return {}
