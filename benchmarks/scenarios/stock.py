"""Filling a database quickly, with copies of real tasks."""

import random

from ..databases import sql

PREFIX = 12  # the hex digits of an id that hold its time
TABLES = {"longtasks_tasks": "id", "longtasks_steps": "task_id"}


class Stock:
    """The tasks that a database holds now are its models. Each copy has an older id."""

    def __init__(self, url):
        self.url, self.size = url, 0
        ids = [id for (id,) in sql(url, "SELECT id FROM longtasks_tasks ORDER BY id")]
        self._first = int(ids[0][:PREFIX], 16) - 2_000_000
        self._tails = [id[PREFIX:] for id in ids]
        for table in TABLES:
            sql(url, f"CREATE TABLE model_{table} AS SELECT * FROM {table}")

    def grow(self, size):
        """To this many copies of each model, with their steps."""
        for table, key in TABLES.items():
            self._copy(table, key, size)
        self.size = size

    def _copy(self, table, key, size):
        model = f"model_{table}"
        if self.url.startswith("sqlite"):
            names = f"SELECT name FROM pragma_table_info('{model}')"
            digits = f"printf('%0{PREFIX}x', n)"
        else:
            names = (
                f"SELECT column_name FROM information_schema.columns WHERE table_name = '{model}'"
            )
            digits = f"lpad(to_hex(n), {PREFIX}, '0')"
        columns = ", ".join(name for (name,) in sql(self.url, names) if name != key)
        sql(
            self.url,
            f"""WITH RECURSIVE numbers (n) AS (SELECT {self._first + self.size}
                UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < {self._first + size})
            INSERT INTO {table} ({key}, {columns})
            SELECT {digits} || substr({key}, {PREFIX + 1}), {columns}
            FROM numbers CROSS JOIN {model}""",
        )

    def settle(self):
        """PostgreSQL would do both by itself, in the middle of the timings."""
        if not self.url.startswith("sqlite"):
            sql(self.url, f"VACUUM ANALYZE {', '.join(TABLES)}")
            sql(self.url, "CHECKPOINT")

    def any_id(self, model=None):
        """Of a copy of this task, or of any."""
        tail = model[PREFIX:] if model else random.choice(self._tails)
        return f"{self._first + random.randrange(self.size):0{PREFIX}x}{tail}"
