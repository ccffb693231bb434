"""Sending a signal to a task, and who may."""

import itertools
import json
import re

from ..errors import Conflict, InvalidInput, LongTasksError, no_such_task, show
from ..model.names import check_step_name, is_id, new_id
from ..model.steps import StepKind, StepRow, StepStatus
from ..plumbing import jsontext
from ..store import signals, steps
from . import operations
from .service import Service

# Formats that mean the same to Pydantic. The task's own type checks the rest when it wakes.
_FORMATS = ["date", "uuid"]


class NotAsked(LongTasksError):
    """A client has sent something that is not the answer to an open question."""


async def send(
    service: Service,
    task_id: str,
    name: str,
    value: str,
    key: str | None = None,
    *,
    session: object = None,
    by_client: bool = False,
    step: int | None = None,
) -> None:
    """`value` is JSON text. A client may only answer an open question: this `step`, if given."""
    settings = service.settings
    check_step_name(name)
    jsontext.check_size("The signal", jsontext.size(value), settings.max_args_size, "max_args_size")
    if not is_id(task_id):
        raise no_such_task(task_id)
    runner = await service.runner_for(session)
    # A client's keys are apart, so that it cannot use up one that the application will send.
    key = key and jsontext.digest(name, by_client, key)
    repeated = await runner.read(signals.was_sent, task_id, key) if key else False
    if repeated:
        return
    named, now = await runner.read(steps.named, task_id, name), service.store.now()
    waiting = [s for s in named if s.is_open and now <= (s.until or now)]
    if by_client:
        waiting = [s for s in waiting if s.kind == StepKind.QUESTION and step in (None, s.number)]
        if not waiting:
            raise await _not_open(service, task_id, name, named)
    if waiting and (schema := json.loads(waiting[0].details or "{}").get("schema")):
        _check(name, json.loads(value), schema)
    step = waiting[0].number if by_client else None
    signal = signals.NewSignal(new_id(now), task_id, name, value, key, step)
    if session is not None and service.store.database.postgres:  # its snapshot may be old
        signal = signal._replace(after=await service.read(signals.last_number, task_id))
    await runner.write(signals.send, signal, settings.max_result_size)


async def _not_open(service: Service, task_id: str, name: str, named: list[StepRow]) -> Exception:
    last = named[-1] if named else None
    if last and (last.kind, last.status) == (StepKind.QUESTION, StepStatus.SUCCEEDED):
        return signals.already_answered(name)
    if (row := await operations.get(service, task_id)).finished:
        return Conflict(f"Task {task_id} is {row.status}, so it takes no answer.")
    return NotAsked(
        f"Task {task_id} has no open question {show(name)}. Answer one from its `waits`."
    )


def _check(name: str, value: object, schema: dict[str, object]) -> None:
    # Imported late: most applications send no signals.
    from jsonschema import Draft202012Validator, FormatChecker, exceptions
    from referencing import Registry

    # With an empty registry, a schema's references are never fetched from the network.
    validator = Draft202012Validator(
        schema, format_checker=FormatChecker(_FORMATS), registry=Registry()
    )
    try:
        found = list(itertools.islice(validator.iter_errors(value), 10))
    except re.error:  # a pattern that only Pydantic can read
        return
    reasons = []
    for error in map(exceptions.best_match, ([one] for one in found)):
        field = ".".join(show(part).strip("'") for part in error.absolute_path) or "the value"
        reasons.append(f"{field}: {jsontext.clean(error.message, 200)}.")
    if reasons:
        raise InvalidInput(f"That does not fit {show(name)}. {' '.join(reasons)}")
