"""Links, steps and signals, a check on states, and a table or a plain name for each fact."""

import hashlib
import json
import math
import re
from collections import defaultdict

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
FALSE = sa.text("false")
# No start has this fingerprint, so such a child is known by reading its arguments again.
UNKNOWN = "unknown"
POSSIBLE_STATE = """CASE status
    WHEN 'queued' THEN finished_at IS NULL AND NOT cancel_requested
        AND blocked BETWEEN 0 AND 3
    WHEN 'scheduled' THEN finished_at IS NULL AND NOT cancel_requested
        AND blocked = 0
    WHEN 'waiting' THEN finished_at IS NULL AND NOT cancel_requested
        AND blocked = 0 AND waits IS NOT NULL
    WHEN 'running' THEN finished_at IS NULL AND blocked = 0
    ELSE (status = 'succeeded' OR status = 'failed' OR status = 'canceled')
        AND finished_at IS NOT NULL AND blocked = 0 END
AND (pending_status IS NULL OR status = 'running'
    AND (pending_status = 'succeeded' OR pending_status = 'failed' OR pending_status = 'canceled'))
AND (expires_at IS NULL OR finished_at IS NOT NULL)
AND (wake_at IS NULL OR status = 'waiting')"""


def column(name: str, kind: object, default: object = None, *, null: bool = False) -> sa.Column:
    return sa.Column(name, kind, nullable=null, server_default=default, autoincrement=False)


def run(sql: str, /, **parameters: object) -> sa.CursorResult:
    return op.get_bind().execute(sa.text(sql), parameters)


def table(name: str, key: list[str], *columns: sa.Column) -> None:
    op.create_table(f"longtasks_{name}", *columns, sa.PrimaryKeyConstraint(*key))


def index(name: str, columns: list[object], where: str, of: str = "tasks") -> None:
    op.create_index(
        f"longtasks_{of}_{name}",
        f"longtasks_{of}",
        columns,
        sqlite_where=sa.text(where),
        postgresql_where=sa.text(where),
    )


def rename(old: str, new: str) -> None:
    run(f"ALTER TABLE longtasks_tasks RENAME COLUMN {old} TO {new}")


def upgrade() -> None:
    table("sessions", ["id"], column("id", TEXT), column("expires_at", sa.Double))
    table(
        "task_types",
        ["name"],
        column("name", TEXT),
        column("signature", TEXT, null=True),
        column("paused", sa.Boolean, FALSE),
        column("changes", TEXT, null=True),
    )
    add_history()
    split_gates()
    add_links()
    add_steps()
    rename_states()
    if op.get_bind().dialect.name == "postgresql":
        tune_indexes()


def tune_indexes() -> None:
    # Each key of these has a task's id, so a search for equal keys to merge finds next to none.
    for name in "pkey", "listed", "queued":
        run(f"ALTER INDEX longtasks_tasks_{name} SET (deduplicate_items = off)")
    # A claim and an ending each add a primary key beside the first. The others grow at their ends.
    for name, percent in {"pkey": 66, "listed": 100, "queued": 100, "expiry": 100}.items():
        run(f"ALTER INDEX longtasks_tasks_{name} SET (fillfactor = {percent})")


def add_steps() -> None:
    table(
        "steps",
        ["task_id", "name", "occurrence"],
        column("task_id", TEXT),
        column("name", TEXT),
        column("occurrence", sa.Integer),
        column("number", sa.Integer),
        column("kind", TEXT),
        column("status", TEXT),
        column("started_at", sa.Double),
        column("finished_at", sa.Double, null=True),
        column("until", sa.Double, null=True),
        column("child", TEXT, null=True),
        column("again", sa.Boolean),
        column("details", TEXT, null=True),
        column("value", TEXT, null=True),
    )
    table(
        "awaited",
        ["task_id", "step", "needs"],
        column("task_id", TEXT),
        column("step", sa.Integer),
        column("needs", TEXT),
    )
    op.create_index("longtasks_awaited_needs", "longtasks_awaited", ["needs"])
    table(
        "signals",
        ["task_id", "key"],
        column("task_id", TEXT),
        column("key", TEXT),
        column("number", sa.Integer),
        column("name", TEXT),
        column("step", sa.Integer, null=True),
        column("sent_at", sa.Double),
        column("size", sa.Integer),
        column("must_wake", sa.Boolean),
        column("value", TEXT, null=True),
    )
    index("waking", ["sent_at"], "must_wake", of="signals")


def add_history() -> None:
    table(
        "history",
        ["span", "name", "start"],
        column("span", sa.Integer),
        column("name", TEXT),
        column("start", sa.BigInteger),
        column("figures", TEXT),
    )
    table(
        "errors",
        ["name", "cause"],
        *(column(name, TEXT) for name in ("name", "cause", "code", "message")),
        column("count", sa.BigInteger),
        column("first_at", sa.Double),
        column("last_at", sa.Double),
        column("task_id", TEXT),
    )
    table("served_queues", ["name"], column("name", TEXT), column("seen_at", sa.Double))
    table(
        "notices", ["id"], column("id", sa.Integer), column("worker", TEXT), column("notices", TEXT)
    )


def split_gates() -> None:
    table("paused_queues", ["name"], column("name", TEXT))
    table(
        "rate_logs",
        ["name"],
        column("name", TEXT),
        column("starts", TEXT),
        column("due_at", sa.Double, null=True),
        column("expires_at", sa.Double, null=True),
    )
    index("due", ["due_at"], "due_at IS NOT NULL", "rate_logs")
    table("signing_keys", ["secret"], column("secret", TEXT))
    for target, values, kind in (
        ("paused_queues", "value", "pause:"),
        ("rate_logs (name, starts)", "'rate ' || substr(name, 6), value", "rate:"),
        ("signing_keys", "value", "secret"),
    ):
        source = f"SELECT {values} FROM longtasks_gates WHERE name LIKE :kind"
        run(f"INSERT INTO longtasks_{target} {source}", kind=f"{kind}%")
    op.drop_table("longtasks_gates")
    table(
        "abandoned_attempts",
        ["task_id", "claim"],
        column("task_id", TEXT),
        column("claim", sa.Integer),
        column("worker", TEXT),
        column("name", TEXT),
        column("limit_key", TEXT, null=True),
        column("job", TEXT, null=True),
        column("serial", sa.Boolean),
    )
    run("INSERT INTO longtasks_abandoned_attempts SELECT * FROM longtasks_strays")
    op.drop_table("longtasks_strays")


def rename_states() -> None:
    op.drop_index("longtasks_tasks_parked")
    rename("hold", "blocked")
    rename("verdict", "pending_status")
    rename("lane", "limit_key")
    run("UPDATE longtasks_tasks SET blocked = 0 WHERE status = 'running' AND blocked <> 0")
    op.add_column("longtasks_tasks", column("unique_key", TEXT, null=True))
    run("""UPDATE longtasks_tasks AS t SET unique_key = (
        SELECT min(key) FROM longtasks_keys WHERE task_id = t.id AND fingerprint = '')
        WHERE is_unique AND finished_at IS NULL""")
    run("ALTER TABLE longtasks_tasks DROP COLUMN is_unique")
    op.add_column("longtasks_tasks", column("needs_others", sa.Boolean, FALSE))
    run("""UPDATE longtasks_tasks SET needs_others = true
        WHERE id IN (SELECT task_id FROM longtasks_links WHERE starts = 0)""")
    op.add_column("longtasks_tasks", column("follow_ups", TEXT, null=True))
    op.add_column("longtasks_tasks", column("waits", TEXT, null=True))
    op.add_column("longtasks_tasks", column("wake_at", sa.Double, null=True))
    op.add_column("longtasks_tasks", column("wake_requested", sa.Boolean, FALSE))
    index("waking", ["wake_at"], "wake_at IS NOT NULL")
    add_turns()
    # SQLite can add a constraint to a table only along with a column.
    run(f"""ALTER TABLE longtasks_tasks ADD COLUMN claims INTEGER DEFAULT '0' NOT NULL
        CONSTRAINT longtasks_tasks_state CHECK ({POSSIBLE_STATE})""")
    names = {"hold": "blocked", "lane": "limit_key", "parent_attempt": "parent_claim"}
    for job, at, template in run("""SELECT job, scheduled_for, template FROM longtasks_due_jobs
            WHERE template IS NOT NULL""").all():
        fields = {names.get(name, name): value for name, value in json.loads(template).items()}
        run(
            """UPDATE longtasks_due_jobs SET template = :new
            WHERE job = :job AND scheduled_for = :at""",
            new=json.dumps(fields),
            job=job,
            at=at,
        )


def add_turns() -> None:
    table("result_waits", ["worker"], column("worker", TEXT), column("waits", TEXT))
    op.drop_index("longtasks_tasks_queued")
    op.drop_index("longtasks_tasks_pending")
    for new in (
        column("party", TEXT, ""),
        column("from_client", sa.Boolean, FALSE),
        column("line", TEXT, null=True),
        column("order_at", sa.Double, null=True),
        column("blocked_by", TEXT, null=True),
        column("blocked_at", sa.Double, null=True),
        column("stale_at", sa.Double, null=True),
        column("strikes", sa.Integer, "0"),
        column("crashed_after", TEXT, null=True),
    ):
        op.add_column("longtasks_tasks", new)
    run("""UPDATE longtasks_tasks SET party = coalesce('job ' || job, 'owner ' || owner)
        WHERE status <> 'succeeded' AND coalesce(job, owner) IS NOT NULL""")
    run("""UPDATE longtasks_tasks SET blocked_by = limit_key, blocked_at = run_at
        WHERE blocked = 1""")
    # A task now needs more crashes than it can have had to be a suspect.
    run("UPDATE longtasks_tasks SET blocked = 0 WHERE blocked = 2 OR blocked_by = ''")
    first, queued = sa.text("priority DESC"), "status = 'queued'"
    index("queued", ["name", "blocked", first, sa.text("party DESC"), "run_at", "id"], queued)
    index("blocked", ["blocked_by", first, "blocked_at", "id"], "blocked = 1")
    in_a_line = f"line IS NOT NULL AND order_at IS NULL AND {queued}"
    index("line", ["line", first, "run_at", "id"], in_a_line)
    index("order", ["line", "order_at", "id"], "order_at IS NOT NULL AND finished_at IS NULL")
    index("stale", ["stale_at"], "stale_at IS NOT NULL")
    index("pending", ["name", "party"], "from_client AND finished_at IS NULL")


def add_links() -> None:
    table(
        "links",
        ["task_id", "needs"],
        column("task_id", TEXT),
        column("needs", TEXT),
        column("fingerprint", TEXT),
        column("starts", sa.Integer),
        column("counted_as", TEXT, null=True),
        column("seen", sa.Boolean, FALSE),
    )
    op.create_index("longtasks_links_needs", "longtasks_links", ["needs"])
    op.add_column("longtasks_tasks", column("shared", sa.Boolean, FALSE))
    link_children()
    link_twins()
    link_files()
    # Every task that was `seen` is a child, so the column needs only the other links added.
    rename("seen", "linked")
    run("UPDATE longtasks_tasks SET linked = true WHERE id IN (SELECT needs FROM longtasks_links)")
    keep_what_is_needed()


def link_children() -> None:
    run(f"""INSERT INTO longtasks_links
        SELECT parent, id, '{UNKNOWN}', 1, CASE WHEN finished_at IS NOT NULL THEN status END, seen
        FROM longtasks_tasks WHERE parent IN (SELECT id FROM longtasks_tasks)""")


def is_above(upper: str, task_id: str) -> bool:
    """Whether a link from the task to `upper` would close a circle."""
    above = run(
        """WITH RECURSIVE above (id) AS (SELECT id FROM longtasks_tasks WHERE id = :id
            UNION SELECT task_id FROM longtasks_links, above WHERE needs = above.id)
        SELECT id FROM above""",
        id=task_id,
    )
    return upper in above.scalars().all()


def link_twins() -> None:
    """A parent that was given an existing `unique` task left only a key that points at it.

    That key is a digest of the parent's id, so it is found by trying the parents that may run
    again and were unfinished when the twin was.
    """
    twins, keys = {}, defaultdict(set)
    for row in run("""SELECT t.id, name, owner, status, parent, created_at, finished_at, key,
            fingerprint FROM longtasks_tasks t JOIN longtasks_keys ON task_id = t.id
            WHERE is_unique AND fingerprint <> ''"""):
        twins[row.id] = row
        keys[row.id].add(row.key)
    parents = run("""SELECT id, created_at, finished_at FROM longtasks_tasks
        WHERE attempts > 0 AND status <> 'succeeded'""").all()
    for twin in twins.values():
        if twin.parent and len(keys[twin.id]) == 1:
            continue
        for parent in parents:
            latest_start = max(parent.created_at, twin.created_at)
            if latest_start > min(parent.finished_at or math.inf, twin.finished_at or math.inf):
                continue
            starts = 0
            while child_key(parent.id, twin, starts + 1) in keys[twin.id]:
                starts += 1
            if starts and not is_above(twin.id, parent.id):
                link_twin(parent.id, twin, starts)


def child_key(parent: str, twin: sa.Row, number: int) -> str:
    text = json.dumps([f"{parent} {twin.name} {twin.owner} {twin.fingerprint} {number}"])
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def link_twin(parent: str, twin: sa.Row, starts: int) -> None:
    ended = twin.status if twin.finished_at else None
    # `seen`, since this parent never had to answer for the twin's failure.
    run(
        f"""INSERT INTO longtasks_links VALUES (:parent, :twin, '{UNKNOWN}', :starts, :ended, true)
        ON CONFLICT (task_id, needs) DO UPDATE SET starts = excluded.starts""",
        parent=parent,
        twin=twin.id,
        starts=starts,
        ended=ended,
    )
    if parent != twin.parent:
        counts = ["children", f"children_{ended}"] if ended else ["children"]
        changes = ", ".join(f"{name} = {name} + 1" for name in counts)
        run(f"UPDATE longtasks_tasks SET {changes} WHERE id = :id", id=parent)


def link_files() -> None:
    pointing = run("SELECT id FROM longtasks_tasks WHERE result LIKE '%/files/%'").scalars().all()
    for task_id in pointing:
        result = run("SELECT result FROM longtasks_tasks WHERE id = :id", id=task_id).scalar()
        for holder in set(re.findall("/tasks/([0-9a-f]{32})/files/", result)):
            if not is_above(holder, task_id):
                run(
                    """INSERT INTO longtasks_links (task_id, needs, fingerprint, starts)
                    SELECT :id, id, '', 0 FROM longtasks_tasks WHERE id = :holder
                    ON CONFLICT DO NOTHING""",
                    id=task_id,
                    holder=holder,
                )


def keep_what_is_needed() -> None:
    """A task now lasts as long as a parent that may be retried, or a result that shows its file.

    Each round carries that one level further down.
    """
    keepers = """FROM longtasks_links l, longtasks_tasks p WHERE l.needs = t.id AND p.id = l.task_id
        AND (p.expires_at IS NULL OR p.expires_at > t.expires_at) AND (p.status <> 'succeeded'
            OR EXISTS (SELECT 1 FROM longtasks_files WHERE task_id = t.id))"""
    while run(f"""UPDATE longtasks_tasks AS t SET expires_at = (
            SELECT CASE WHEN count(p.expires_at) = count(*) THEN max(p.expires_at) END {keepers})
        WHERE linked AND expires_at IS NOT NULL AND EXISTS (SELECT 1 {keepers})""").rowcount:
        pass
    # A child that has no link to a parent is kept for nobody.
    run("""UPDATE longtasks_tasks SET expires_at = finished_at + retention
        WHERE NOT linked AND finished_at IS NOT NULL AND expires_at IS NULL""")
