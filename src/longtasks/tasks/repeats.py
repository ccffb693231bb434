"""Recognising a start that repeats an earlier one, even if the signature has changed since.

A stored fingerprint was made under the signature of its day. Where one does not match, the earlier
task's arguments are read again under today's signature, and those are compared instead.
"""

from collections import defaultdict, deque
from collections.abc import Iterable

from ..model.records import NewTask
from ..store import keys, links
from ..store.files import StoredChunks
from . import identity
from .definition import Definition
from .drafts import unique_key

_AT_ONCE = 200  # tasks whose arguments are held in memory together


async def _read_again(
    chunks: StoredChunks, definition: Definition, ids: list[str]
) -> dict[str, set[str]]:
    found = {}
    for first in range(0, len(ids), _AT_ONCE):
        part = await chunks.runner.read(keys.arguments, ids[first : first + _AT_ONCE])
        for task_id, args in part.items():
            found[task_id] = await identity.of_stored(definition.signature, args, chunks)
    return found


async def has_same_arguments(
    chunks: StoredChunks, definition: Definition, task: NewTask, other: str
) -> bool:
    return task.fingerprint in (await _read_again(chunks, definition, [other])).get(other, ())


async def renew_unique_keys(chunks: StoredChunks, definition: Definition) -> None:
    """After a deploy that changed the signature, gives unfinished twins their keys of today."""
    signature = identity.of_signature(definition.signature)
    if (
        owners := await chunks.runner.read(keys.outdated_twins, definition.name, signature)
    ) is None:
        return
    renewed = [
        (unique_key(definition.name, owners[task_id], fingerprint), task_id)
        for task_id, fingerprints in (await _read_again(chunks, definition, list(owners))).items()
        for fingerprint in fingerprints
    ]
    await chunks.runner.write(keys.renew_twins, definition.name, signature, renewed)


class EarlierChildren:
    """The children of one type that a parent's earlier attempts started.

    Each is handed back as often as it was started, so that equal children stay apart.
    """

    def __init__(self, children: Iterable[links.Child]) -> None:
        self._left: dict[str, deque[links.Child]] = {}
        self._ids: defaultdict[tuple[str | None, str], deque[str]] = defaultdict(deque)
        self._taken: dict[str, links.Child] = {}  # by the id of the draft that repeats it
        self._read_again = False
        for child in children:
            self._left[child.id] = deque([child] * child.starts)
            self._ids[child.owner, child.fingerprint].append(child.id)

    async def take(self, chunks: StoredChunks, definition: Definition, task: NewTask) -> str | None:
        if (found := self._take(task)) or self._read_again:
            return found
        owners = {id: left[0].owner for id, left in self._left.items() if left}
        again = await _read_again(chunks, definition, list(owners))
        for child_id, fingerprints in again.items():
            for fingerprint in fingerprints:
                self._ids[owners[child_id], fingerprint].append(child_id)
        self._read_again = True
        return self._take(task)

    def _take(self, task: NewTask) -> str | None:
        ids = self._ids.get((task.owner, task.fingerprint))
        while ids:
            if left := self._left[ids[0]]:
                child = self._taken[task.id] = left.pop()
                return child.id
            ids.popleft()
        return None

    def give_back(self, task: NewTask) -> None:
        if child := self._taken.pop(task.id, None):
            self._left[child.id].append(child)
            self._ids[task.owner, task.fingerprint].appendleft(child.id)
