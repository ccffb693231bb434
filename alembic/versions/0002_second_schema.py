"""Dashboard sessions."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def column(name: str, kind: object, default: object = None, *, null: bool = False) -> sa.Column:
    return sa.Column(name, kind, nullable=null, server_default=default, autoincrement=False)


def upgrade() -> None:
    op.create_table(
        "longtasks_sessions",
        column("id", TEXT),
        column("expires_at", sa.Double),
        sa.PrimaryKeyConstraint("id"),
    )
