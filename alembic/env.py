"""longtasks passes in its own connection. The `alembic` command uses ./longtasks.db."""

import sqlalchemy
from alembic import context

from longtasks.store.engine.migrate import VERSION_TABLE, include_name
from longtasks.store.tables import Base


def run(connection: sqlalchemy.Connection) -> None:
    context.configure(
        connection=connection,
        target_metadata=Base.metadata,
        version_table=VERSION_TABLE,
        include_name=lambda name, kind, parents: (
            kind != "table" or not include_name(name, kind, parents)
        ),
        render_as_batch=True,
    )
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    run(given)
else:
    with sqlalchemy.create_engine("sqlite:///longtasks.db").begin() as connection:
        run(connection)
