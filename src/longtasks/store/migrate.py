"""Creating and upgrading the schema with Alembic."""

import threading
from pathlib import Path

import sqlalchemy

from ..errors import ConfigError

HEAD = "0002"  # a test holds this to the newest revision
VERSION_TABLE = "longtasks_version"  # not the host's alembic_version
_alembic = threading.Lock()  # it keeps the running migration in globals


def scripts() -> Path:
    """`alembic/`: inside this package in a wheel, at the root of a checkout."""
    here = Path(__file__).parent
    return here / "alembic" if (here / "alembic").is_dir() else here.parents[2] / "alembic"


def needs_upgrade(version: str | None, label: str, *, allowed: bool) -> bool:
    if version and version > HEAD:
        raise ConfigError(
            f"{label} has schema {version}, and this release knows {HEAD}. Upgrade longtasks."
        )
    if version != HEAD and not allowed:
        raise ConfigError(
            f"{label} has {f'schema {version}' if version else 'no longtasks tables'}, and "
            "auto_migrate is off. Run `longtasks migrate`."
        )
    return version != HEAD


def upgrade(connection: sqlalchemy.Connection) -> None:
    # Imported late: it takes 12 MB that a process with a current schema never needs.
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(scripts()).replace("%", "%%"))
    with _alembic:
        command.upgrade(settings, "head")


def include_name(name: str | None, type_: str, parent_names: object) -> bool:
    """Give it to `context.configure` in your own Alembic `env.py`, to leave our tables alone."""
    return not (type_ == "table" and (name or "").startswith("longtasks_"))
