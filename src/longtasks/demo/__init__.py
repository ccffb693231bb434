"""The demo: a flight search over simulated airlines."""

from fastapi import FastAPI

from ..app import LongTasks

tasks = LongTasks()


def create_app() -> FastAPI:
    app = FastAPI()
    app.include_router(tasks.router())
    return app
