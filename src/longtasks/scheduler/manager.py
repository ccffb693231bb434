"""`tasks.jobs`: the operations on jobs that Python callers, routes and commands all share."""

import asyncio
import itertools
import json
import logging
import math
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from ..errors import ConfigError, Conflict, InvalidInput, printable
from ..model.jobs import Job, JobSpec, Run, Timing
from ..model.names import is_name, new_id
from ..model.views import Page
from ..plumbing.durations import Time, utc
from ..plumbing.jsontext import digest
from ..store import jobs, runs
from ..store.engine.turn import Turn
from ..tasks.definition import Definition, parse
from ..tasks.handles import Handle
from ..tasks.operations import bad_cursor, check_limit
from ..tasks.service import Service
from . import arguments, changes
from .changes import Declaration, no_such_job
from .triggers import Trigger, anchor_of, in_words

log = logging.getLogger("longtasks.scheduler")


class Preview(Timing):
    after: Time | None = None
    count: Annotated[int, Field(ge=1, le=1000)] = 5


class _Before(BaseModel):
    due_before: Time | None


class Jobs:
    def __init__(self, service: Service) -> None:
        self._service = service
        self.in_code: dict[str, dict[str, Any]] = {}
        self.broken: list[str] = []  # stored specs that this process cannot read

    def _checked(self, fields: Mapping[str, Any], kind: type[Exception]) -> JobSpec:
        about, settings = (
            f"Job {printable(str(fields.get('name', ''))[:100])}",
            self._service.settings,
        )
        if fields.get("every") is None and fields.get("cron") is None:
            fields = {**fields, "every": settings.default_interval}
        spec = parse(JobSpec, fields, about, kind)
        field = "task"
        try:
            signature = self._service.definition(spec.task).signature
            field = "args"
            spec.args = arguments.checked(spec.args, signature, settings.max_args_size)
        except InvalidInput as error:
            raise kind(f"{about}: {field}: {error}") from None
        return spec

    def declarations(self) -> dict[str, Declaration]:
        """The jobs in this application's code and in its longtasks.toml."""
        in_file = self._service.settings.jobs
        for name in self.in_code.keys() & in_file.keys():
            raise ConfigError(f"Job {name} is declared in code and in longtasks.toml. Keep one.")
        declared = {}
        for source, group in ("code", self.in_code), ("file", in_file):
            for name, fields in group.items():
                spec = self._checked({**fields, "name": name}, ConfigError)
                # Without defaults, so that a new field in longtasks changes no declaration.
                version = digest(source, spec.model_dump(exclude_defaults=True))
                declared[name] = Declaration(spec, source, version)
        return declared

    async def save(self, /, name: str, **fields: Any) -> Job:
        """Creates a job, or changes the given fields of the one with this name."""
        return await self.put(name, fields, create=True, change=True)

    async def put(self, name: str, fields: Mapping[str, Any], *, create: bool, change: bool) -> Job:
        fields = dict(fields)
        if hasattr(fields.get("task"), "enqueue"):
            fields["task"] = fields["task"].name
        while True:
            named = isinstance(name, str) and is_name(name)
            job = await self._service.read(jobs.get, name) if named else None
            if job and not change:
                raise Conflict(f"There is already a job {name!r}. Change it, or pick another name.")
            if not job and not create:
                raise no_such_job(name)
            old = changes.stored_fields(job) if job else {}
            old = {key: value for key, value in old.items() if key in JobSpec.model_fields}
            if fields.get("cron") is not None:  # a new kind of schedule replaces the old one
                old |= {"every": None, "count_from": "schedule"}
            if fields.get("every") is not None:
                old["cron"] = None
            new = {**old, **fields, "name": name}
            if job and "args" in fields and (definition := self._service.types.get(job.task)):
                new["args"] = arguments.unmasked(new["args"], old.get("args"), definition.signature)
            spec = self._checked(new, InvalidInput)
            paused = spec.paused if "paused" in fields else None
            if await self._service.write(changes.save, spec, paused, job.spec if job else None):
                return await self.get(name)

    async def get(self, name: str) -> Job:
        async def read(turn: Turn) -> Job:
            if shown := is_name(name) and await jobs.show(turn, name):
                return await _view(turn, shown, self._service.types)
            raise no_such_job(name)

        return await self._service.read(read)

    async def pause(self, name: str) -> Job:
        await self._service.write(changes.set_paused, name, True)
        return await self.get(name)

    async def resume(self, name: str) -> Job:
        await self._service.write(changes.set_paused, name, False)
        return await self.get(name)

    async def delete(self, name: str) -> None:
        await self._service.write(changes.delete, name)

    async def run(self, name: str) -> Handle[Any]:
        """Starts a run now, and leaves the schedule alone."""
        service = self._service
        task_id = new_id((await service.open()).now())
        while True:
            job = await service.read(jobs.get, name) if is_name(name) else None
            stock = arguments.prepare({job.spec: 1} if job else {}, service.types)
            if started := await service.write(
                changes.run_now, name, task_id, service.types, service.settings, stock
            ):
                return Handle(service, started)

    async def runs(self, name: str, *, cursor: str | None = None, limit: int = 50) -> Page[Run]:
        """Newest first."""
        check_limit(limit)
        try:
            before = float(cursor or "inf")
        except ValueError:
            before = math.nan
        if math.isnan(before):
            raise bad_cursor(cursor or "")
        await self.get(name)
        rows = await self._service.read(runs.page, name, before, limit + 1)
        items = [Run(**row._asdict()) for row in rows[:limit]]
        return Page[Run](
            items=items, next=repr(rows[limit - 1].scheduled_for) if rows[limit:] else None
        )

    async def preview(self, /, **fields: Any) -> list[datetime]:
        """The next due times of a schedule, strictly after `after`."""
        preview = parse(Preview, fields, "Preview", InvalidInput)
        if preview.every is None and preview.cron is None:
            raise InvalidInput("Preview: there is no schedule. Give every or cron.")
        after = preview.after.timestamp() if preview.after else self._service.store.now()
        times = Trigger(preview, anchor_of(preview, after)).times_after(after)
        return [utc(due) for due in itertools.islice(times, preview.count)]

    async def fire_due(self) -> list[str]:
        """Fires all that is due, and returns the ids of the tasks that this started."""
        service, started = self._service, []
        wanted: dict[str, int] = {}
        while True:
            stock = await self._prepare(wanted)
            fired = await service.write(
                changes.fire, self.broken, service.types, service.settings, stock
            )
            started += fired.started
            wanted = fired.wanted
            for spec, reason in fired.broken.items():
                self.broken.append(spec)
                log.error("%s", reason)
            if not fired.more:
                return started

    async def _prepare(self, wanted: Mapping[str, int]) -> arguments.Stock:
        """Arguments for one run of each job that is due, or for as many as it has asked for."""
        types = self._service.types
        fireable = jobs.Fireable(list(types), self.broken)
        due = await self._service.read(jobs.due, fireable, changes.JOBS_AT_ONCE)
        counts = {job.spec: 1 for job in due if types[job.task].signature.parameters} | dict(wanted)
        # This may be the store's loop, which a slow validator must not hold up.
        return await asyncio.to_thread(arguments.prepare, counts, types) if counts else {}

    async def upcoming(self, most: int) -> list[jobs.Upcoming]:
        """The soonest due times among the jobs that this process can fire."""
        fireable = jobs.Fireable(list(self._service.types), self.broken)
        return await self._service.read(jobs.upcoming, fireable, most)

    async def list(
        self,
        *,
        due_before: datetime | str | None = None,
        cursor: str | None = None,
        limit: int = 50,
    ) -> Page[Job]:
        """By name."""
        check_limit(limit)
        if cursor and not is_name(cursor):
            raise bad_cursor(cursor)
        moment = parse(_Before, {"due_before": due_before}, "Jobs", InvalidInput).due_before
        before = moment.timestamp() if moment else None

        async def read(turn: Turn) -> Page[Job]:
            found = await jobs.page(turn, cursor or "", before, limit + 1)
            items = [await _view(turn, shown, self._service.types) for shown in found[:limit]]
            return Page[Job](items=items, next=items[-1].name if found[limit:] else None)

        return await self._service.read(read)


async def _view(turn: Turn, shown: jobs.Shown, types: Mapping[str, Definition]) -> Job:
    job = shown.job
    state: dict[str, Any] = job.model_dump(exclude={"spec"}) | {
        "paused": bool(job.paused_by),
        "orphaned": shown.orphaned,
        "running": shown.running,
        "next_run_at": None if job.paused_by else job.next_run_at,
        "last_started_at": max(shown.started_at or 0, job.last_started_at or 0) or None,
        "last_error": json.loads(job.last_error or "null"),
        "recent": [run.status for run in await runs.page(turn, job.name, float("inf"), 10)],
    }
    try:
        state["schedule"] = in_words(changes.spec_of(job))
    except Conflict as error:
        state["schedule"] = str(error)
    try:
        view = Job(**changes.stored_fields(job) | state)
    except ValidationError:
        return Job(**state)
    if definition := types.get(job.task):
        view.args = definition.signature.masked(view.args)
    return view
