"""The admin routes on tasks."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from ..errors import InvalidInput
from ..model.names import WEBHOOK
from ..model.views import AttemptView, Page, Task
from ..plumbing import jsontext
from ..tasks import operations, timeline
from ..tasks.drafts import Placement
from ..tasks.service import Service
from ..tasks.timeline import StepPage, StepQuery
from .answers import WAIT_PARAMETER, Answers, wait_of
from .edge import base_of
from .start import KEY_PARAMETER, Starts, options_of


class StartAny(Placement):
    name: str
    args: dict[str, Any] = Field(default_factory=dict)


class RetryFrom(BaseModel, extra="forbid"):
    from_step: str | None = Field(default=None, description="It and the later ones run again.")


def add_routes(router: APIRouter, service: Service, answers: Answers, starts: Starts) -> None:
    @router.post(
        "/tasks",
        status_code=202,
        response_model=Task,
        openapi_extra={"parameters": [WAIT_PARAMETER, KEY_PARAMETER]},
    )
    async def start_any_task(request: Request, body: StartAny) -> Response:
        """Starts a task of any type, exposed or not."""
        answers.require_running(request)
        if body.name == WEBHOOK:  # it would sign and post anything, anywhere
            raise InvalidInput(f"{WEBHOOK} is not started by hand. Retry a failed delivery.")
        definition, wait = service.definition(body.name), wait_of(request)
        options = options_of(request, **body.model_dump(exclude={"name", "args"}), webhook=None)
        arguments = jsontext.dump(definition.signature.with_digits(body.args)).encode()
        row = await starts.enqueue(definition, arguments, options)
        return await answers.accepted(request, row, base_of(request), wait, admin=True)

    @router.post("/tasks/{id}/retry", response_model=Task)
    async def retry_task(request: Request, id: str, body: RetryFrom | None = None) -> Response:
        """Runs a failed or canceled task again, with its failed and canceled children."""
        row = await operations.retry(service, id, body.from_step if body else None)
        return answers.task(row, base_of(request), admin=True)

    @router.delete("/tasks/{id}", status_code=204)
    async def delete_task(id: str) -> None:
        """Deletes a finished task, with its attempts, output and files."""
        await operations.delete(service, id)

    @router.get("/tasks/{id}/attempts")
    async def list_attempts(id: str) -> Page[AttemptView]:
        """Every attempt, oldest first."""
        return Page[AttemptView](items=await operations.history(service, id), next=None)

    @router.get("/tasks/{id}/steps")
    async def list_steps(id: str, query: Annotated[StepQuery, Query()]) -> StepPage:
        """The steps and waits, in the order in which they were first reached."""
        return await timeline.page(service, id, query)
