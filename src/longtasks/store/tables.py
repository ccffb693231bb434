"""The schema. Times are seconds since 1970; JSON is kept as text, exactly as it was encoded."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    CheckConstraint,
    Double,
    Index,
    LargeBinary,
    Text,
    TextClause,
    text,
)
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel

from ..model.states import FINISHED, Blocked, Status

# Byte order: ids must sort by age, and a locale's collation is several times slower.
_KEY: Any = Text().with_variant(Text(collation="C"), "postgresql")


def _text(**options: Any) -> Any:
    return Field(sa_type=_KEY, **options)


def _time(**options: Any) -> Any:
    return Field(sa_type=Double, **options)


def _count() -> Any:
    return Field(default=0, sa_column_kwargs={"server_default": "0"})


def _flag() -> Any:
    return Field(default=False, sa_column_kwargs={"server_default": text("false")})


def _index(name: str, *columns: str | TextClause, where: str) -> Index:
    condition = text(where)
    return Index(f"longtasks_{name}", *columns, sqlite_where=condition, postgresql_where=condition)


class Base(SQLModel, registry=registry()):
    """A registry of our own keeps these tables out of the host's metadata."""


# CASE, because SQLite builds a table for each IN that has a list of three values or more.
_POSSIBLE_STATE = f"""CASE status
    WHEN '{Status.QUEUED}' THEN finished_at IS NULL AND NOT cancel_requested
        AND blocked BETWEEN {min(Blocked)} AND {max(Blocked)}
    WHEN '{Status.SCHEDULED}' THEN finished_at IS NULL AND NOT cancel_requested
        AND blocked = {Blocked.NO}
    WHEN '{Status.WAITING}' THEN finished_at IS NULL AND NOT cancel_requested
        AND blocked = {Blocked.NO} AND waits IS NOT NULL
    WHEN '{Status.RUNNING}' THEN finished_at IS NULL AND blocked = {Blocked.NO}
    ELSE ({" OR ".join(f"status = '{status}'" for status in FINISHED)})
        AND finished_at IS NOT NULL AND blocked = {Blocked.NO} END
AND (pending_status IS NULL OR status = '{Status.RUNNING}'
    AND ({" OR ".join(f"pending_status = '{status}'" for status in FINISHED)}))
AND (expires_at IS NULL OR finished_at IS NOT NULL)
AND (wake_at IS NULL OR status = '{Status.WAITING}')"""
_FIRST = text("priority DESC")


class Tasks(Base, table=True):
    __tablename__ = "longtasks_tasks"
    __table_args__ = (
        CheckConstraint(_POSSIBLE_STATE, name="longtasks_tasks_state"),
        _index(
            "tasks_queued",
            *("name", "blocked", _FIRST, text("party DESC"), "run_at", "id"),
            where=f"status = '{Status.QUEUED}'",
        ),
        _index(
            "tasks_blocked",
            *("blocked_by", _FIRST, "blocked_at", "id"),
            where=f"blocked = {Blocked.KEY}",
        ),
        _index(
            "tasks_line",
            *("line", _FIRST, "run_at", "id"),
            where=f"line IS NOT NULL AND order_at IS NULL AND status = '{Status.QUEUED}'",
        ),
        _index(
            "tasks_order",
            *("line", "order_at", "id"),
            where="order_at IS NOT NULL AND finished_at IS NULL",
        ),
        _index("tasks_stale", "stale_at", where="stale_at IS NOT NULL"),
        _index("tasks_scheduled", "run_at", where=f"status = '{Status.SCHEDULED}'"),
        _index("tasks_waking", "wake_at", where="wake_at IS NOT NULL"),
        _index("tasks_expiry", "expires_at", where="expires_at IS NOT NULL"),
        # Every row qualifies. The condition keeps planners from choosing this index unasked.
        _index("tasks_listed", "name", "status", "id", where="name <> ''"),
        _index("tasks_owner", "owner", "id", where="owner IS NOT NULL"),
        _index("tasks_pending", "name", "party", where="from_client AND finished_at IS NULL"),
        _index("tasks_job", "job", "id", where="job IS NOT NULL"),
        _index("tasks_parent", "parent", "id", where="parent IS NOT NULL"),
    )

    id: str = _text(primary_key=True)
    name: str = _text()
    status: str = _text()
    blocked: int
    priority: int
    queue: str = _text()
    attempts: int = _count()
    failures: int = _count()  # retries used
    crashes: int = _count()  # since it last made progress
    interruptions: int = _count()
    cancel_requested: bool = _flag()
    resumes: bool
    linked: bool = _flag()  # another task needs it: see `Links`
    worker: str | None = _text()
    pending_status: str | None = _text()  # what a parent becomes once its children have ended
    created_at: float = _time()
    run_at: float = _time()
    started_at: float | None = _time()
    finished_at: float | None = _time()
    expires_at: float | None = _time()
    refused_since: float | None = _time()  # when it was due, while workers refuse its arguments
    retention: float = _time()
    owner: str | None = _text()
    title: str | None = _text()
    limit_key: str | None = _text()  # its key under each rule that has a `per`
    job: str | None = _text()
    scheduled_for: str | None = _text()
    parent: str | None = _text()
    children: int = _count()
    children_succeeded: int = _count()
    children_failed: int = _count()
    children_canceled: int = _count()
    overrides: str | None = _text()
    trace: str | None = _text()
    webhook: str | None = _text()
    then_url: str | None = _text()
    # Late, because SQLite reads a row from the front and stops at the last column it needs.
    error: str | None = _text()
    result: str | None = _text()
    args: str = _text()
    shared: bool = _flag()  # a child that a start with no parent has asked for as well
    unique_key: str | None = _text()  # kept after it ends, for a retry to take again
    needs_others: bool = _flag()  # it has links other than to children
    follow_ups: str | None = _text()  # by final status, the task to create
    waits: str | None = _text()  # what it waits for; it stays until the run that follows has ended
    wake_at: float | None = _time()
    wake_requested: bool = _flag()  # what it was about to wait for came while it was running
    party: str = _text(sa_column_kwargs={"server_default": ""})  # whose turn it takes
    from_client: bool = _flag()  # only these count against the backlog limits
    line: str | None = _text()  # see `model.rules.line_of`
    order_at: float | None = _time()  # its place in a line that is an order; 0 once it has begun
    blocked_by: str | None = _text()
    blocked_at: float | None = _time()  # its place among those that one key blocks
    stale_at: float | None = _time()
    strikes: int = _count()  # see `model.blame`
    crashed_after: str | None = _text()  # a digest of the progress that it had at its last crash
    claims: int = _count()  # the latest claim's number, which every write of an attempt must name


class Attempts(Base, table=True):
    """An attempt that runs or succeeds with nothing to say has no row: its task's row tells all."""

    __tablename__ = "longtasks_attempts"

    task_id: str = _text(primary_key=True)
    number: int = Field(primary_key=True)
    worker: str | None = _text()
    started_at: float | None = _time()
    finished_at: float | None = _time()
    outcome: str = _text()
    error: str | None = _text()
    log: str | None = _text()


class Reports(Base, table=True):
    """Apart from `tasks`, so that progress never rewrites a row that holds large values."""

    __tablename__ = "longtasks_reports"

    task_id: str = _text(primary_key=True)
    outputs: int | None
    progress: str | None = _text()


class Checkpoints(Base, table=True):
    __tablename__ = "longtasks_checkpoints"

    task_id: str = _text(primary_key=True)
    state: str = _text()


class Outputs(Base, table=True):
    __tablename__ = "longtasks_outputs"

    task_id: str = _text(primary_key=True)
    number: int = Field(primary_key=True)
    attempt: int
    value: str = _text()


class Steps(Base, table=True):
    """`model.steps.StepRow` explains the columns."""

    __tablename__ = "longtasks_steps"

    task_id: str = _text(primary_key=True)
    name: str = _text(primary_key=True)
    occurrence: int = Field(primary_key=True)
    number: int
    kind: str = _text()
    status: str = _text()
    started_at: float = _time()
    finished_at: float | None = _time()
    until: float | None = _time()
    child: str | None = _text()
    again: bool
    details: str | None = _text()
    value: str | None = _text()


class Awaited(Base, table=True):
    """The unfinished tasks that a step is waiting for."""

    __tablename__ = "longtasks_awaited"
    __table_args__ = (Index("longtasks_awaited_needs", "needs"),)

    task_id: str = _text(primary_key=True)
    step: int = Field(primary_key=True)
    needs: str = _text(primary_key=True)


class Signals(Base, table=True):
    __tablename__ = "longtasks_signals"
    __table_args__ = (_index("signals_waking", "sent_at", where="must_wake"),)

    task_id: str = _text(primary_key=True)
    key: str = _text(primary_key=True)
    number: int  # its place in the order, which signals of overlapping transactions can share
    name: str = _text()
    step: int | None  # the only one that may take it, if a client sent it
    sent_at: float = _time()
    size: int
    must_wake: bool  # its sender has left it to a worker to wake the task
    value: str | None = _text()  # null once it has been taken


class Keys(Base, table=True):
    """Digests that stand for a task: idempotency keys, and `unique`."""

    __tablename__ = "longtasks_keys"
    __table_args__ = (Index("longtasks_keys_task", "task_id"),)

    key: str = _text(primary_key=True)
    task_id: str = _text()
    fingerprint: str = _text()  # of the arguments; empty for `unique`, which ends with the task


class Links(Base, table=True):
    """A task needs another: as a child, to wait for, or for a file that its result points at."""

    __tablename__ = "longtasks_links"
    __table_args__ = (Index("longtasks_links_needs", "needs"),)

    task_id: str = _text(primary_key=True)
    needs: str = _text(primary_key=True)
    fingerprint: str = _text()  # of a child's arguments; empty if it is not known by them
    starts: int  # how often the parent has started it; 0 if it is no child
    counted_as: str | None = _text()  # the child's status in its parent's counts, once it has ended
    seen: bool = _flag()  # the parent asked for the child's result, and learnt that it failed


class TaskTypes(Base, table=True):
    __tablename__ = "longtasks_task_types"

    name: str = _text(primary_key=True)
    signature: str | None = _text()  # a digest of the one that its `unique` keys were made for
    paused: bool = _flag()
    changes: str | None = _text()  # by rule, the terms that an admin has put in place of the code's


class Files(Base, table=True):
    __tablename__ = "longtasks_files"
    __table_args__ = (Index("longtasks_files_task", "task_id", "touched_at"),)

    id: str = _text(primary_key=True)
    task_id: str | None = _text()  # null until its task is stored, and after it is deleted
    touched_at: float = _time()
    size: int = Field(sa_type=BigInteger)
    name: str = _text()
    media_type: str = _text()


class Chunks(Base, table=True):
    __tablename__ = "longtasks_chunks"

    file_id: str = _text(primary_key=True)
    number: int = Field(primary_key=True)
    data: bytes = Field(sa_type=LargeBinary)


class Workers(Base, table=True):
    __tablename__ = "longtasks_workers"

    id: str = _text(primary_key=True)
    host: str = _text()
    pid: int
    concurrency: int
    queues: str = _text()
    started_at: float = _time()
    seen_at: float = _time()
    expires_at: float = _time()
    stopping: bool


class AbandonedAttempts(Base, table=True):
    """Attempts that have ended, though their code is still running."""

    __tablename__ = "longtasks_abandoned_attempts"

    task_id: str = _text(primary_key=True)
    claim: int = Field(primary_key=True)
    worker: str = _text()
    name: str = _text()
    limit_key: str | None = _text()
    job: str | None = _text()
    serial: bool


class PausedQueues(Base, table=True):
    __tablename__ = "longtasks_paused_queues"

    name: str = _text(primary_key=True)


class RateLogs(Base, table=True):
    __tablename__ = "longtasks_rate_logs"
    __table_args__ = (_index("rate_logs_due", "due_at", where="due_at IS NOT NULL"),)

    name: str = _text(primary_key=True)
    starts: str = _text()
    # Only a key's log has these: when it next has room or expires, and when it expires.
    due_at: float | None = _time()
    expires_at: float | None = _time()


class ResultWaits(Base, table=True):
    """Which tasks a worker's attempts have long been waiting for in `result()`."""

    __tablename__ = "longtasks_result_waits"

    worker: str = _text(primary_key=True)
    waits: str = _text()


class SigningKeys(Base, table=True):
    """One row, with the key that signs links and cookies."""

    __tablename__ = "longtasks_signing_keys"

    secret: str = _text(primary_key=True)


class Sessions(Base, table=True):
    """Dashboard sessions. Signing out deletes the row, which ends the cookie and its link."""

    __tablename__ = "longtasks_sessions"

    id: str = _text(primary_key=True)
    expires_at: float = _time()


class Counts(Base, table=True):
    """Kept by triggers. On PostgreSQL each connection has its own shard, so none waits."""

    __tablename__ = "longtasks_counts"

    name: str = _text(primary_key=True)
    status: str = _text(primary_key=True)
    shard: int = Field(primary_key=True)
    present: int = Field(sa_type=BigInteger)
    entered: int = Field(sa_type=BigInteger)


class Samples(Base, table=True):
    """The totals of `counts.entered` as each minute began, for the throughput chart."""

    __tablename__ = "longtasks_samples"

    minute: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    succeeded: int = Field(sa_type=BigInteger)
    failed: int = Field(sa_type=BigInteger)


class History(Base, table=True):
    """What the attempts of one type came to in one span of time, as a `model.history.Figures`."""

    __tablename__ = "longtasks_history"

    span: int = Field(primary_key=True)  # seconds; 0 for all time
    name: str = _text(primary_key=True)
    start: int = Field(primary_key=True, sa_type=BigInteger)
    figures: str = _text()


class Errors(Base, table=True):
    """Failed attempts, grouped by type and cause."""

    __tablename__ = "longtasks_errors"

    name: str = _text(primary_key=True)
    cause: str = _text(primary_key=True)
    code: str = _text()
    message: str = _text()
    count: int = Field(sa_type=BigInteger)
    first_at: float = _time()
    last_at: float = _time()
    task_id: str = _text()


class ServedQueues(Base, table=True):
    """When each queue last had a worker, to the minute."""

    __tablename__ = "longtasks_served_queues"

    name: str = _text(primary_key=True)
    seen_at: float = _time()


class Notices(Base, table=True):
    """One row: the worker that sends alerts, and what it has sent."""

    __tablename__ = "longtasks_notices"

    id: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    worker: str = _text()
    notices: str = _text()


class Jobs(Base, table=True):
    __tablename__ = "longtasks_jobs"
    __table_args__ = (_index("jobs_due", "next_run_at", where="paused_by IS NULL"),)

    name: str = _text(primary_key=True)
    task: str = _text()
    source: str = _text()
    declared: str | None = _text(default=None)  # the digest of the declaration in force
    created_at: float = _time()
    anchor: float = _time()  # where the schedule counts from
    next_run_at: float | None = _time(default=None)
    paused_by: str | None = _text(default=None)  # admin, declaration or failures
    paused_reason: str | None = _text(default=None)
    last_started_at: float | None = _time(default=None)
    last_finished_at: float | None = _time(default=None)
    last_success_at: float | None = _time(default=None)
    consecutive_failures: int = _count()
    last_error: str | None = _text(default=None)
    spec: str = _text()


class Declarations(Base, table=True):
    """Which worker declares which version of a job."""

    __tablename__ = "longtasks_declarations"

    job: str = _text(primary_key=True)
    worker: str = _text(primary_key=True)
    digest: str = _text()


class DueJobs(Base, table=True):
    """Runs. One is open while it is `due` or `started`; it then keeps its task's last status."""

    __tablename__ = "longtasks_due_jobs"
    __table_args__ = (
        _index("due_jobs_open", "job", "status", "scheduled_for", where="open"),
        _index("due_jobs_serial", "status", "scheduled_for", "job", where="open AND serial"),
        _index("due_jobs_task", "task_id", where="task_id IS NOT NULL"),
    )

    job: str = _text(primary_key=True)
    scheduled_for: float = _time(primary_key=True)
    status: str = _text()
    open: bool
    serial: bool
    alone: bool  # waits until no other run of its job is started
    manual: bool
    reason: str | None = _text()
    task_id: str | None = _text()
    template: str | None = _text()  # its task, so that any process can start it
