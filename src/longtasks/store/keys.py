"""The digests that stand for a task: idempotency keys, and those of `unique` twins."""

from collections.abc import Sequence

from ..errors import InvalidInput
from ..values import NewTask
from .sql import FOR_UPDATE, Turn, among, batch

_UNIQUE = ""  # in place of a fingerprint, on a key that ends with its task


class KeyReused(InvalidInput):
    """The key's task has another fingerprint."""

    def __init__(self, task_id: str, fingerprint: str) -> None:
        super().__init__(
            "This idempotency key was used with other arguments. Send the same ones, or a new key."
        )
        self.task_id, self.fingerprint = task_id, fingerprint


_DROP_EXPIRED = f"""
DELETE FROM longtasks_keys AS k WHERE key {among("keys")}
AND (SELECT expires_at FROM longtasks_tasks WHERE id = k.task_id) <= :now
"""
_STORED = f"SELECT key FROM longtasks_keys WHERE key {among('keys')}"
# The update changes nothing. It makes the statement wait for, lock and return a rival's row.
_TAKE = f"""
INSERT INTO longtasks_keys (key, task_id, fingerprint)
SELECT * FROM {batch("key text, task_id text, fingerprint text")} WHERE true
ON CONFLICT (key) DO UPDATE SET fingerprint = longtasks_keys.fingerprint
RETURNING key, task_id, fingerprint
"""


async def take(turn: Turn, tasks: list[NewTask]) -> dict[str, str | KeyReused]:
    """Gives new tasks their idempotency keys. For each whose key is taken: by which task."""
    quoted = [task.quoted_key for task in tasks if task.quoted_key]
    await turn.rows(_DROP_EXPIRED, keys=[task.key for task in tasks] + quoted, now=turn.now)
    stored = {key for (key,) in await turn.rows(_STORED, keys=quoted)} if quoted else set()
    return await _take(
        turn,
        [(t.quoted_key if t.quoted_key in stored else t.key, t.id, t.fingerprint) for t in tasks],
    )


async def take_unique(turn: Turn, tasks: list[NewTask]) -> dict[str, str | KeyReused]:
    """For each new task that has an unfinished twin: that twin."""
    return await _take(turn, [(task.unique_key, task.id, _UNIQUE) for task in tasks])


async def _take(
    turn: Turn, wanted: list[tuple[str | None, str, str]]
) -> dict[str, str | KeyReused]:
    firsts = {row[0]: row for row in reversed(wanted)}
    # Sorted, so that two writers take the same keys in the same order.
    rows = await turn.rows(_TAKE, batch=sorted(firsts.values()))
    holders = {key: (holder, fingerprint) for key, holder, fingerprint in rows}
    return {
        task_id: holders[key][0] if holders[key][1] == fingerprint else KeyReused(*holders[key])
        for key, task_id, fingerprint in wanted
        if holders[key][0] != task_id
    }


_HAND_ON = f"""
UPDATE longtasks_keys AS k SET task_id = b.target FROM {batch("id text, target text")}
WHERE k.task_id = b.id
"""
_DROP = f"DELETE FROM longtasks_keys WHERE task_id {among('ids')}"


async def hand_on(turn: Turn, answers: dict[str, object]) -> None:
    """A task that was not created hands its keys to the one it repeats, or gives them up."""
    if moved := [(id, to) for id, to in answers.items() if isinstance(to, str)]:
        await turn.rows(_HAND_ON, batch=moved)
    if refused := [id for id, to in answers.items() if not isinstance(to, str)]:
        await turn.rows(_DROP, ids=refused)


async def drop_unique(turn: Turn, ids: list[str]) -> None:
    if ids:
        await turn.rows(f"{_DROP} AND fingerprint = '{_UNIQUE}'", ids=ids)


async def arguments(turn: Turn, ids: list[str]) -> Sequence[tuple[str, str]]:
    return await turn.rows(f"SELECT id, args FROM longtasks_tasks WHERE id {among('ids')}", ids=ids)


_SIGNATURE = "SELECT signature FROM longtasks_task_types WHERE name = :name"
_IS_TWIN = "is_unique AND finished_at IS NULL AND NOT cancel_requested"
_TWINS = f"""
SELECT id, owner FROM longtasks_tasks WHERE name <> '' AND name = :name
AND status IN ('scheduled', 'queued', 'running') AND {_IS_TWIN}
"""
_SET_SIGNATURE = """
INSERT INTO longtasks_task_types (name, signature) VALUES (:name, :signature)
ON CONFLICT (name) DO UPDATE SET signature = excluded.signature
"""
_STILL_TWINS = f"SELECT id FROM longtasks_tasks WHERE id {among('ids')} AND {_IS_TWIN} {FOR_UPDATE}"
_ADD_UNIQUE = f"""
INSERT INTO longtasks_keys (key, task_id, fingerprint)
SELECT key, id, '{_UNIQUE}' FROM {batch("key text, id text")} WHERE true ON CONFLICT DO NOTHING
"""


async def outdated_twins(turn: Turn, name: str, signature: str) -> dict[str, str | None] | None:
    """The owners of a type's unfinished tasks, or None if their keys fit this signature."""
    if [tuple(row) for row in await turn.rows(_SIGNATURE, name=name)] == [(signature,)]:
        return None
    return dict(await turn.rows(_TWINS, name=name))


async def renew_twins(turn: Turn, name: str, signature: str, keys: list[tuple[str, str]]) -> None:
    """The earlier keys stay, for workers that still run the earlier code."""
    unfinished = {id for (id,) in await turn.rows(_STILL_TWINS, ids=[id for _, id in keys])}
    if keys := sorted(pair for pair in keys if pair[1] in unfinished):
        await turn.rows(_ADD_UNIQUE, batch=keys)
    await turn.rows(_SET_SIGNATURE, name=name, signature=signature)
