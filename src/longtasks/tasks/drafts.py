"""From a caller's arguments and options to the task that is stored."""

import dataclasses
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, Self, TypedDict

from pydantic import BaseModel, ConfigDict, InstanceOf, model_validator

from ..errors import InvalidInput
from ..model.names import Label, Owner, OwnerId, Priority, Retries
from ..model.records import Backlog, NewTask
from ..plumbing import jsontext
from ..plumbing.durations import Duration, PositiveSeconds, Seconds, Time
from ..settings import Settings
from . import identity, tracing, webhooks
from .access import Caller
from .attempt_state import current_step, running_attempt
from .context import Context
from .definition import Definition

Arguments = Mapping[str, Any] | bytes  # Python values, or JSON text


class OptionKeywords(TypedDict, total=False):
    delay: Duration | None
    run_at: datetime | str | None
    start_within: Duration | None
    priority: int | None
    owner: OwnerId | None
    title: str | None
    key: str | None
    timeout: Duration | None
    retries: int | None
    retry_delay: Duration | None
    parent: Context | None
    webhook: str | None
    session: object


class Placement(BaseModel):
    """The options that an admin may give over HTTP as well."""

    model_config = ConfigDict(extra="forbid")

    delay: Seconds | None = None
    run_at: Time | None = None
    start_within: PositiveSeconds | None = None
    priority: Priority | None = None
    owner: Owner | None = None
    title: Label | None = None

    @model_validator(mode="after")
    def _one_time(self) -> Self:
        if self.delay is not None and self.run_at is not None:
            raise InvalidInput("delay and run_at are both given. Keep one of them.")
        return self


class Options(Placement):
    key: Label | None = None
    timeout: PositiveSeconds | None = None
    retries: Retries | None = None
    retry_delay: Seconds | None = None
    parent: InstanceOf[Context] | None = None
    webhook: str | None = None
    session: object = None


class HeaderOptions(Options):
    # The key as its header had it, if that was in quotes. Schema 0001 stored keys that way.
    quoted_key: str | None = None


NO_OPTIONS = Options()


class Drafter:
    """Drafts the tasks of one call to `enqueue` or `enqueue_many`.

    `base` is the router's prefix, where a request has shown it.
    """

    def __init__(
        self,
        definition: Definition,
        options: Options,
        settings: Settings,
        caller: Caller | None = None,
        base: str | None = None,
        current_base: Callable[[], str] = str,
    ) -> None:
        self._definition, self._options, self._settings = definition, options, settings
        self._caller = caller
        if options.start_within and definition.options.debounce:
            raise InvalidInput(
                f"start_within: {definition.name} is debounced, which promises a run after the "
                "last start. Leave start_within out."
            )
        state = options.parent._state if options.parent else None
        self.parent = state if state and state.claim.number else None  # not a test's context
        inherited = state.claim.owner if state else None
        self._owner = caller.owner if caller else options.owner or inherited
        self._anonymous = bool(caller and caller.anonymous)
        if self._anonymous and options.key and len(options.key) < 16:
            raise InvalidInput(
                f"The idempotency key {options.key!r} is short enough for another anonymous "
                "caller to guess. Use 16 characters or more, such as a UUID."
            )
        if base is None and settings.webhook_secret:
            base = webhooks.inherited(state or running_attempt()) or current_base()
        self._base = base = base or ""
        self._webhook = options.webhook and webhooks.target(
            options.webhook, base, settings, from_client=bool(caller)
        )
        overrides = webhooks.bequest(base, settings)
        if options is not NO_OPTIONS:
            fields = {"timeout", "retries", "retry_delay"}
            overrides |= options.model_dump(include=fields, exclude_none=True)
        self._overrides = jsontext.dump(overrides) if overrides else None
        self._trace = tracing.traceparent()

    def draft(
        self,
        task_id: str,
        now: float,
        given: Arguments,
        values: dict[str, Any],
        uploads: Mapping[str, str],
    ) -> NewTask:
        """`values` are `given` after validation; `uploads` has the digests of their files."""
        settings, defaults = self._settings, self._definition.options
        limit = settings.max_args_size
        args = self._definition.signature.encode(values, given, limit)
        if 4 * len(args) > limit:  # a character takes at most four bytes
            size = jsontext.size(args)
            jsontext.check_size("The size of the arguments", size, limit, "max_args_size")
        task = self.plain(task_id, now, args, values)
        if uploads:
            task.files = tuple(uploads)
        if self._caller:
            task.backlog = Backlog(settings.max_pending, settings.max_pending_per_owner)
            task.from_client = True
        if debounce := defaults.debounce:
            task.debounce, task.run_at = debounce, max(task.run_at, now + debounce)
        if self._options.key or self.parent or defaults.unique or debounce:
            self._identify(task, given, values, uploads)
        return task

    def plain(self, task_id: str, now: float, args: str, values: dict[str, Any]) -> NewTask:
        """A task that repeats no other."""
        options, defaults = self._options, self._definition.options
        delayed = now + options.delay if options.delay else 0.0
        task = NewTask(  # with no keywords, which are slow for so many fields
            task_id,
            defaults.name,
            args,
            defaults.queue,
            self._settings.retention if defaults.retention is None else defaults.retention,
            options.run_at.timestamp() if options.run_at else delayed,
            defaults.priority if options.priority is None else options.priority,
            defaults.on_interrupt == "resume",
            self._owner,
            options.title,
            self._definition.limit_key(values, self._owner),
            self._overrides,
            self._trace,
            self._webhook,
        )
        task.start_within = options.start_within or defaults.start_within
        if self._definition.follow_ups:
            task.follow_ups = self._follow_ups()
        return task

    def _follow_ups(self) -> str:
        templates, options = {}, Options(owner=self._owner)
        for status, definition in self._definition.follow_ups.items():
            task = Drafter(definition, options, self._settings, base=self._base).plain(
                "", 0, "", {}
            )
            (parameter,) = definition.signature.parameters
            fields = {
                name: value
                for name, value in dataclasses.asdict(task).items()
                if value not in (None, (), "")
            }
            templates[status.value] = fields | {"parameter": parameter}
        return jsontext.dump(templates)

    def _identify(
        self, task: NewTask, given: Arguments, values: dict[str, Any], uploads: Mapping[str, str]
    ) -> None:
        signature, options = self._definition.signature, self._options
        if (self._definition.options.unique or task.debounce) and not self._anonymous:
            exact = identity.of_start(signature, values, given, uploads, identity.all_known)
            task.unique_key = unique_key(task.name, task.owner, exact)
        if self.parent or options.key:
            known = self.parent.knows if self.parent and not options.key else identity.none_known
            task.fingerprint = identity.of_start(signature, values, given, uploads, known)
        if self.parent:
            task.parent, task.parent_claim = self.parent.claim.id, self.parent.claim.number
            if not options.key and (step := current_step.get(None)):
                # A replay skips the step, so its children must never pass for later ones.
                task.key = step.key_for_child(task.parent, task.name, task.owner, task.fingerprint)
        if options.key:
            # Anonymous callers have keys of their own, so that they cannot guess the host's.
            scope = task.name, task.owner, self._anonymous
            task.key = jsontext.digest(*scope, options.key)
            if isinstance(options, HeaderOptions) and options.quoted_key:
                task.quoted_key = jsontext.digest(*scope, options.quoted_key)


def unique_key(name: str, owner: str | None, fingerprint: str) -> str:
    return jsontext.digest("unique", name, owner, fingerprint)
