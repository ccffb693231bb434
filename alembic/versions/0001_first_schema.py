"""The first schema."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
FALSE = sa.text("false")

# `counts` follows `tasks`: row by row on SQLite, and once for each statement on PostgreSQL.
ARRIVE = """
    INSERT INTO longtasks_counts VALUES (new.name, new.status, 0, 1, 1)
    ON CONFLICT (name, status, shard) DO UPDATE SET present = present + 1, entered = entered + 1;"""
LEAVE = """
    UPDATE longtasks_counts SET present = present - 1
    WHERE name = old.name AND status = old.status AND shard = 0;"""
SQLITE = {
    "insert": f"AFTER INSERT ON longtasks_tasks BEGIN {ARRIVE} END",
    "update": f"""AFTER UPDATE OF status ON longtasks_tasks WHEN old.status <> new.status
        BEGIN {LEAVE} {ARRIVE} END""",
    "delete": f"AFTER DELETE ON longtasks_tasks BEGIN {LEAVE} END",
}
ARRIVED = "SELECT name, status, 1 AS n FROM arrived"
DEPARTED = "SELECT name, status, -1 AS n FROM departed"
POSTGRES = {
    "insert": ("NEW TABLE AS arrived", ARRIVED),
    "update": ("NEW TABLE AS arrived OLD TABLE AS departed", f"{ARRIVED} UNION ALL {DEPARTED}"),
    "delete": ("OLD TABLE AS departed", DEPARTED),
}
COUNT = """
CREATE FUNCTION longtasks_count_{event}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO longtasks_counts AS c
    SELECT name, status, pg_backend_pid(), sum(n), greatest(sum(n), 0) FROM ({changes}) changes
    GROUP BY name, status HAVING sum(n) <> 0
    ON CONFLICT (name, status, shard)
    DO UPDATE SET present = c.present + excluded.present, entered = c.entered + excluded.entered;
    RETURN NULL;
END $$
"""


def column(name: str, kind: object, default: object = None, *, null: bool = False) -> sa.Column:
    return sa.Column(name, kind, nullable=null, server_default=default, autoincrement=False)


def index(name: str, table: str, columns: list[object], where: str | None = None) -> None:
    condition = sa.text(where) if where else None
    op.create_index(name, table, columns, sqlite_where=condition, postgresql_where=condition)


def upgrade() -> None:
    op.create_table(
        "longtasks_tasks",
        column("id", TEXT),
        column("name", TEXT),
        column("status", TEXT),
        column("hold", sa.Integer),
        column("priority", sa.Integer),
        column("queue", TEXT),
        column("attempts", sa.Integer, "0"),
        column("failures", sa.Integer, "0"),
        column("crashes", sa.Integer, "0"),
        column("interruptions", sa.Integer, "0"),
        column("cancel_requested", sa.Boolean, FALSE),
        column("resumes", sa.Boolean),
        column("is_unique", sa.Boolean),
        column("seen", sa.Boolean, FALSE),
        column("worker", TEXT, null=True),
        column("verdict", TEXT, null=True),
        column("created_at", sa.Double),
        column("run_at", sa.Double),
        column("started_at", sa.Double, null=True),
        column("finished_at", sa.Double, null=True),
        column("expires_at", sa.Double, null=True),
        column("refused_since", sa.Double, null=True),
        column("retention", sa.Double),
        column("owner", TEXT, null=True),
        column("title", TEXT, null=True),
        column("lane", TEXT, null=True),
        column("job", TEXT, null=True),
        column("scheduled_for", TEXT, null=True),
        column("parent", TEXT, null=True),
        column("children", sa.Integer, "0"),
        column("children_succeeded", sa.Integer, "0"),
        column("children_failed", sa.Integer, "0"),
        column("children_canceled", sa.Integer, "0"),
        column("overrides", TEXT, null=True),
        column("trace", TEXT, null=True),
        column("webhook", TEXT, null=True),
        column("then_url", TEXT, null=True),
        column("error", TEXT, null=True),
        column("result", TEXT, null=True),
        column("args", TEXT),
        sa.PrimaryKeyConstraint("id"),
    )
    index("longtasks_tasks_expiry", "longtasks_tasks", ["expires_at"], "expires_at IS NOT NULL")
    index("longtasks_tasks_job", "longtasks_tasks", ["job", "id"], "job IS NOT NULL")
    index("longtasks_tasks_listed", "longtasks_tasks", ["name", "status", "id"], "name <> ''")
    index("longtasks_tasks_owner", "longtasks_tasks", ["owner", "id"], "owner IS NOT NULL")
    index("longtasks_tasks_parent", "longtasks_tasks", ["parent", "id"], "parent IS NOT NULL")
    index(
        "longtasks_tasks_parked",
        "longtasks_tasks",
        ["lane", sa.text("priority DESC"), "id"],
        "hold = 1",
    )
    index(
        "longtasks_tasks_pending",
        "longtasks_tasks",
        ["owner", "name"],
        "owner IS NOT NULL AND finished_at IS NULL",
    )
    index(
        "longtasks_tasks_queued",
        "longtasks_tasks",
        ["name", "hold", sa.text("priority DESC"), "id"],
        "status = 'queued'",
    )
    index("longtasks_tasks_scheduled", "longtasks_tasks", ["run_at"], "status = 'scheduled'")
    op.create_table(
        "longtasks_attempts",
        column("task_id", TEXT),
        column("number", sa.Integer),
        column("worker", TEXT, null=True),
        column("started_at", sa.Double, null=True),
        column("finished_at", sa.Double, null=True),
        column("outcome", TEXT),
        column("error", TEXT, null=True),
        column("log", TEXT, null=True),
        sa.PrimaryKeyConstraint("task_id", "number"),
    )
    op.create_table(
        "longtasks_reports",
        column("task_id", TEXT),
        column("outputs", sa.Integer, null=True),
        column("progress", TEXT, null=True),
        sa.PrimaryKeyConstraint("task_id"),
    )
    op.create_table(
        "longtasks_checkpoints",
        column("task_id", TEXT),
        column("state", TEXT),
        sa.PrimaryKeyConstraint("task_id"),
    )
    op.create_table(
        "longtasks_outputs",
        column("task_id", TEXT),
        column("number", sa.Integer),
        column("attempt", sa.Integer),
        column("value", TEXT),
        sa.PrimaryKeyConstraint("task_id", "number"),
    )
    op.create_table(
        "longtasks_keys",
        column("key", TEXT),
        column("task_id", TEXT),
        column("fingerprint", TEXT),
        sa.PrimaryKeyConstraint("key"),
    )
    index("longtasks_keys_task", "longtasks_keys", ["task_id"])
    op.create_table(
        "longtasks_files",
        column("id", TEXT),
        column("task_id", TEXT, null=True),
        column("touched_at", sa.Double),
        column("size", sa.BigInteger),
        column("name", TEXT),
        column("media_type", TEXT),
        sa.PrimaryKeyConstraint("id"),
    )
    index("longtasks_files_task", "longtasks_files", ["task_id", "touched_at"])
    op.create_table(
        "longtasks_chunks",
        column("file_id", TEXT),
        column("number", sa.Integer),
        column("data", sa.LargeBinary),
        sa.PrimaryKeyConstraint("file_id", "number"),
    )
    op.create_table(
        "longtasks_workers",
        column("id", TEXT),
        column("host", TEXT),
        column("pid", sa.Integer),
        column("concurrency", sa.Integer),
        column("queues", TEXT),
        column("started_at", sa.Double),
        column("seen_at", sa.Double),
        column("expires_at", sa.Double),
        column("stopping", sa.Boolean),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "longtasks_strays",
        column("task_id", TEXT),
        column("attempt", sa.Integer),
        column("worker", TEXT),
        column("name", TEXT),
        column("lane", TEXT, null=True),
        column("job", TEXT, null=True),
        column("serial", sa.Boolean),
        sa.PrimaryKeyConstraint("task_id", "attempt"),
    )
    op.create_table(
        "longtasks_gates",
        column("name", TEXT),
        column("value", TEXT),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "longtasks_counts",
        column("name", TEXT),
        column("status", TEXT),
        column("shard", sa.Integer),
        column("present", sa.BigInteger),
        column("entered", sa.BigInteger),
        sa.PrimaryKeyConstraint("name", "status", "shard"),
    )
    op.create_table(
        "longtasks_samples",
        column("minute", sa.Integer),
        column("succeeded", sa.BigInteger),
        column("failed", sa.BigInteger),
        sa.PrimaryKeyConstraint("minute"),
    )
    op.create_table(
        "longtasks_jobs",
        column("name", TEXT),
        column("task", TEXT),
        column("source", TEXT),
        column("declared", TEXT, null=True),
        column("created_at", sa.Double),
        column("anchor", sa.Double),
        column("next_run_at", sa.Double, null=True),
        column("paused_by", TEXT, null=True),
        column("paused_reason", TEXT, null=True),
        column("last_started_at", sa.Double, null=True),
        column("last_finished_at", sa.Double, null=True),
        column("last_success_at", sa.Double, null=True),
        column("consecutive_failures", sa.Integer, "0"),
        column("last_error", TEXT, null=True),
        column("spec", TEXT),
        sa.PrimaryKeyConstraint("name"),
    )
    index("longtasks_jobs_due", "longtasks_jobs", ["next_run_at"], "paused_by IS NULL")
    op.create_table(
        "longtasks_declarations",
        column("job", TEXT),
        column("worker", TEXT),
        column("digest", TEXT),
        sa.PrimaryKeyConstraint("job", "worker"),
    )
    op.create_table(
        "longtasks_due_jobs",
        column("job", TEXT),
        column("scheduled_for", sa.Double),
        column("status", TEXT),
        column("open", sa.Boolean),
        column("serial", sa.Boolean),
        column("alone", sa.Boolean),
        column("manual", sa.Boolean),
        column("reason", TEXT, null=True),
        column("task_id", TEXT, null=True),
        column("template", TEXT, null=True),
        sa.PrimaryKeyConstraint("job", "scheduled_for"),
    )
    index(
        "longtasks_due_jobs_open", "longtasks_due_jobs", ["job", "status", "scheduled_for"], "open"
    )
    index(
        "longtasks_due_jobs_serial",
        "longtasks_due_jobs",
        ["status", "scheduled_for", "job"],
        "open AND serial",
    )
    index("longtasks_due_jobs_task", "longtasks_due_jobs", ["task_id"], "task_id IS NOT NULL")
    op.execute(f"INSERT INTO longtasks_gates VALUES ('secret', '{secrets.token_hex(32)}')")
    if op.get_bind().dialect.name == "sqlite":
        for event, trigger in SQLITE.items():
            op.execute(f"CREATE TRIGGER longtasks_count_{event} {trigger}")
        return
    for event, (tables, changes) in POSTGRES.items():
        op.execute(COUNT.format(event=event, changes=changes))
        op.execute(
            f"CREATE TRIGGER longtasks_count_{event} AFTER {event} ON longtasks_tasks "
            f"REFERENCING {tables} EXECUTE FUNCTION longtasks_count_{event}()"
        )
    # Dead entries pile up at the front of the queue's index, so vacuum by their number alone.
    op.execute(
        "ALTER TABLE longtasks_tasks SET (autovacuum_vacuum_scale_factor = 0, "
        "autovacuum_vacuum_threshold = 20000, vacuum_index_cleanup = on)"
    )
