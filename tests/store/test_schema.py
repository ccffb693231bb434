"""The migrations, and living beside a host's own tables."""

import pytest
import sqlalchemy
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlmodel import SQLModel

import longtasks
from longtasks import ConfigError
from longtasks.store.engine import migrate
from longtasks.store.tables import Base

# Triggers and storage options are only in the migrations.
CATALOG = {
    "sqlite": """
        SELECT name, sql FROM sqlite_master WHERE type = 'index' AND tbl_name <> 'longtasks_version'
        UNION ALL SELECT m.name || c.cid, json_array(c.name, c.type, c."notnull", c.dflt_value, pk)
        FROM sqlite_master m, pragma_table_info(m.name) c
        WHERE m.type = 'table' AND m.name <> 'longtasks_version'""",
    "postgresql": """
        SELECT indexname, regexp_replace(indexdef, ' WITH [(][^)]*[)]', '') FROM pg_indexes
        WHERE schemaname = 'public' AND tablename <> 'longtasks_version'
        UNION ALL
        SELECT table_name || rank() OVER (PARTITION BY table_name ORDER BY ordinal_position),
            concat_ws(' ', column_name, data_type, is_nullable, column_default, collation_name)
        FROM information_schema.columns
        WHERE table_schema = 'public' AND table_name <> 'longtasks_version'
        UNION ALL SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint
        WHERE conname = 'longtasks_tasks_state'""",
}


async def test_the_migrations_produce_exactly_the_declared_tables(tasks, engine):
    await tasks.list()
    with engine.begin() as connection:
        migrated = dict(connection.exec_driver_sql(CATALOG[engine.name]).all())
        Base.metadata.drop_all(connection)
        Base.metadata.create_all(connection)
        declared = dict(connection.exec_driver_sql(CATALOG[engine.name]).all())
    assert "longtasks_tasks_queued" in migrated
    assert migrated == declared


def test_head_names_the_newest_revision():
    assert ScriptDirectory(str(migrate.scripts())).get_heads() == [migrate.HEAD]


async def test_a_hosts_task_table_and_alembic_history_are_left_alone(tasks, engine):
    assert not [name for name in SQLModel.metadata.tables if name.startswith("longtasks")]
    host = sqlalchemy.MetaData()
    sqlalchemy.Table("task", host, sqlalchemy.Column("id", sqlalchemy.Integer, primary_key=True))
    with engine.begin() as connection:
        host.create_all(connection)
        connection.exec_driver_sql("CREATE TABLE alembic_version (version_num text)")
        connection.exec_driver_sql("INSERT INTO alembic_version VALUES ('abc123')")

    @tasks.task
    async def one() -> int:
        return 1

    async with tasks:
        assert await (await one.enqueue()).result() == 1
    with engine.connect() as connection:
        plugins = ["alembic.autogenerate.*", "~alembic.autogenerate.longtasks"]
        no_plugin = {"autogenerate_plugins": plugins}
        context = MigrationContext.configure(
            connection, opts={"include_name": longtasks.include_name, **no_plugin}
        )
        assert context.get_current_revision() == "abc123"
        assert compare_metadata(context, host) == []
        assert compare_metadata(MigrationContext.configure(connection, opts=no_plugin), host) != []


async def test_a_missing_or_newer_schema_names_the_remedy(make_tasks, engine):
    careful = make_tasks(auto_migrate=False)
    with pytest.raises(ConfigError, match="longtasks migrate"):
        await careful.list()
    await make_tasks().list()
    assert (await careful.list()).items == []
    with engine.begin() as connection:
        connection.exec_driver_sql("UPDATE longtasks_version SET version_num = '9999'")
    with pytest.raises(ConfigError, match=r"9999.*Upgrade longtasks"):
        await make_tasks().list()
