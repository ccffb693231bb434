"""The routes under /jobs."""

import asyncio
import json
import re
import time
from datetime import datetime
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Body, Depends, Header, HTTPException, Query, Request, Response
from pydantic import BaseModel, SkipValidation

from ..errors import InvalidInput, show
from ..model.jobs import Job, JobChange, JobSpec, Run
from ..model.views import Page, Task, render
from ..plumbing.durations import utc
from ..scheduler.manager import EditedSince, Jobs, Preview
from ..store import reads
from ..tasks import statistics
from ..tasks.operations import MAX_PAGE
from ..tasks.service import Service
from .answers import WAIT_PARAMETER, Answers, wait_of
from .auth import Auth
from .edge import base_of
from .responses import Later, json_response

Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]
# These bodies are checked by `Jobs`, so that an error reads the same whichever way a job came in.
NewJob = Annotated[SkipValidation[JobSpec], Body()]
Change = Annotated[SkipValidation[JobChange], Body()]
PreviewOf = Annotated[SkipValidation[Preview], Body()]
IfMatch = Annotated[str | None, Header(description="The job's ETag. 412 if it was edited since.")]


class Times(BaseModel):
    times: list[datetime]


class Fired(BaseModel):
    started: list[Task]
    remaining: int
    next_due_at: datetime | None


def add_routes(
    router: APIRouter, service: Service, jobs: Jobs, auth: Auth, answers: Answers
) -> None:
    admin = [Depends(auth.admin)]

    @router.post(
        "/jobs/run-due",
        dependencies=[Depends(auth.ticker)],
        response_model=Fired,
        openapi_extra={"parameters": [WAIT_PARAMETER]},
    )
    async def run_due_jobs(request: Request) -> Response:
        """Fires what is due. `wait` holds the answer while there are tasks that can be run."""
        answers.require_running(request)
        deadline, started = time.monotonic() + wait_of(request), await jobs.fire_due()
        return Later(when_idle, request, started, deadline)

    async def when_idle(request: Request, started: list[str], deadline: float) -> Response:
        runtime = answers.runtime()
        here = runtime.worker.wanted() if runtime else []
        while True:
            remaining = await statistics.remaining(service, here)
            if (
                not remaining
                or time.monotonic() > deadline
                or (runtime and runtime.closing.is_set())
            ):
                break
            await asyncio.sleep(0.05)
        rows, soonest = await service.read(reads.just_written, started), await jobs.upcoming(1)
        fired = Fired(
            # Without results or tracebacks: tick_token opens nothing but this route.
            started=[Task(**json.loads(render(row, base_of(request), brief=True))) for row in rows],
            remaining=remaining,
            next_due_at=utc(soonest[0].next_run_at) if soonest else None,
        )
        return json_response(fired.model_dump_json())

    @router.post("/jobs/preview", dependencies=admin)
    async def preview_schedule(body: PreviewOf) -> Times:
        """The next due times of a schedule, strictly after `after`."""
        return Times(times=await jobs.preview(**_fields(body)))

    @router.get("/jobs", dependencies=admin)
    async def list_jobs(
        due_before: Annotated[str | None, Query(json_schema_extra={"format": "date-time"})] = None,
        cursor: str | None = None,
        limit: Limit = 50,
    ) -> Page[Job]:
        # An offset's plus sign arrives as a space unless it was escaped.
        if due_before and "T" in due_before:
            due_before = due_before.replace(" ", "+")
        return await jobs.list(due_before=due_before, cursor=cursor, limit=limit)

    @router.post("/jobs", dependencies=admin, status_code=201)
    async def create_job(request: Request, response: Response, body: NewJob) -> Job:
        fields = _fields(body)
        job = await jobs.put(fields.get("name", ""), fields, create=True, change=False)
        response.headers["Location"] = f"{base_of(request)}/jobs/{quote(job.name)}"
        return _tagged(job, response)

    @router.get("/jobs/{name}", dependencies=admin)
    async def get_job(name: str, response: Response) -> Job:
        return _tagged(await jobs.get(name), response)

    @router.patch("/jobs/{name}", dependencies=admin)
    async def change_job(
        name: str, body: Change, response: Response, if_match: IfMatch = None
    ) -> Job:
        """Changes the fields that are given. `every` replaces `cron`, and the other way round."""
        if (new := _fields(body).get("name")) not in (None, name):
            raise InvalidInput(f"name: a job cannot be renamed to {show(new)}. Create a new one.")
        # A proxy that compresses makes a tag weak, though it stands for the same edit.
        versions = None if if_match in (None, "*") else re.findall(r"\w{2,}", if_match or "")
        try:
            job = await jobs.put(name, _fields(body), create=False, change=True, versions=versions)
        except EditedSince as error:
            raise HTTPException(412, str(error)) from None
        return _tagged(job, response)

    @router.delete("/jobs/{name}", dependencies=admin, status_code=204)
    async def delete_job(name: str) -> None:
        await jobs.delete(name)

    @router.post("/jobs/{name}/pause", dependencies=admin)
    async def pause_job(name: str) -> Job:
        return await jobs.pause(name)

    @router.post("/jobs/{name}/resume", dependencies=admin)
    async def resume_job(name: str) -> Job:
        return await jobs.resume(name)

    @router.post(
        "/jobs/{name}/run",
        dependencies=admin,
        status_code=202,
        response_model=Task,
        openapi_extra={"parameters": [WAIT_PARAMETER]},
    )
    async def run_job(request: Request, name: str) -> Response:
        """Starts a run now, and leaves the schedule alone."""
        answers.require_running(request)
        wait = wait_of(request)
        (row,) = await service.read(reads.just_written, [(await jobs.run(name)).id])
        return await answers.accepted(request, row, base_of(request), wait, admin=True)

    @router.get("/jobs/{name}/runs", dependencies=admin)
    async def list_runs(name: str, cursor: str | None = None, limit: Limit = 50) -> Page[Run]:
        return await jobs.runs(name, cursor=cursor, limit=limit)


def _tagged(job: Job, response: Response) -> Job:
    response.headers["ETag"] = f'"{job.version}"'
    return job


def _fields(body: Any) -> dict[str, Any]:
    return dict(body)
