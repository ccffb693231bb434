"""The names of our schemas in the host's OpenAPI document."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_args

from fastapi import Body, Response, params
from fastapi.datastructures import DefaultPlaceholder
from pydantic import BaseModel

from ..plumbing import schemas

SCHEMA_PREFIX = "LongTasks"
# A host's model with one of these names gets another, so that ours never change.
OUR_SCHEMAS = {
    *("Affected", "Alert", "AttemptView", "BulkFilter", "Children", "DashboardLink"),
    *("Durations", "Error", "ErrorGroup", "File", "Fired", "Health", "History", "Job"),
    *("JobProblem", "LastError", "ListedStep", "Minute", "Page", "Point", "Progress"),
    *("QueueState", "QueueStats", "RetryFrom", "Run", "Searched", "SignedUrls", "StartAny"),
    *("Stats", "StepPage", "Task", "TaskMaybeNull", "TaskPage", "TaskTypeView", "Terms"),
    *("Times", "TypeChange", "TypeHistory", "Wait", "WhyQueued", "WorkerView"),
}


def renamed(endpoint: Callable[..., Any], answer: Any) -> tuple[Callable[..., Any], Any]:
    """An endpoint and its response model, with schemas whose names cannot clash with the host's."""
    signature = inspect.signature(endpoint)
    if isinstance(answer, DefaultPlaceholder):
        answer = signature.return_annotation
    answer = None if answer in (None, Response, signature.empty) else _apart(answer)
    parameters = [_as_body(parameter) for parameter in signature.parameters.values()]
    if parameters == list(signature.parameters.values()):
        return endpoint, answer

    @functools.wraps(endpoint)
    async def taking_renamed(**arguments: Any) -> Any:
        return await endpoint(**arguments)

    taking_renamed.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return taking_renamed, answer


def _as_body(parameter: inspect.Parameter) -> inspect.Parameter:
    parts = (parameter.annotation, *get_args(parameter.annotation))
    marker = next((p for p in parts if isinstance(p, (params.Param, params.Body))), None)
    if not marker and any(inspect.isclass(p) and issubclass(p, BaseModel) for p in parts):
        marker = Body()
    if not isinstance(marker, params.Body):
        return parameter
    return parameter.replace(annotation=Annotated[_apart(parameter.annotation), marker])


def _apart(kind: Any) -> Any:
    return schemas.renamed(kind, _schema_name)


def _schema_name(module: str, name: str) -> str:
    """Pydantic shows the module only where two names clash. Ours is private, so it is left out."""
    if module.partition(".")[0] == "longtasks":
        return SCHEMA_PREFIX + name
    return f"{module}.{SCHEMA_PREFIX}{'App' if name in OUR_SCHEMAS else ''}{name}"
