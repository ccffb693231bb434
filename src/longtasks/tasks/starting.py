"""Starting tasks: from a caller's arguments to stored tasks, or to the ones that they repeat."""

import contextlib
import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ..model.names import new_id
from ..model.records import NewTask
from ..store import enqueue, keys, links
from ..store import files as stored_files
from ..store.engine.writer import TURN_BYTES
from ..store.files import StoredChunks
from ..store.session import SessionRunner
from . import files, repeats, tracing
from .access import Caller
from .attempt_state import AttemptState, RunningStep, current_step, running_attempt
from .definition import Definition
from .drafts import Arguments, Drafter, Options
from .files import File
from .identity import files_in
from .service import Service
from .signature import Validated

_PER_COMMIT = 10_000  # about a tenth of a second of the writer's time


@dataclass(slots=True)
class Started:
    id: str  # not the draft's, if the start repeats an earlier one
    draft: NewTask
    at: float


@tracing.sends
async def start(
    service: Service,
    definition: Definition,
    arguments: Iterable[Arguments | Validated],
    options: Options,
    caller: Caller | None = None,
    base: str | None = None,
) -> list[Started]:
    """Checks all the arguments before it stores anything. `caller` is a client over HTTP."""
    signature, session = definition.signature, options.session
    drafter = Drafter(definition, options, service.settings, caller, base, service.base)
    checked = [one if isinstance(one, Validated) else signature.check(one) for one in arguments]
    chunks = service.chunks
    if session is not None:
        runner = await service.runner_for(session, drafter.parent)
        chunks = StoredChunks(runner, chunks.max_file_size)
    elif not service.store.opened:
        await service.open()
    uploaded: list[File] = []
    drafts: list[NewTask] = []
    store, parent = service.store, drafter.parent
    try:
        checked.reverse()
        while checked:  # each is let go as it is encoded
            given, values = checked.pop()
            task_id = new_id(now := store.now())
            digests: dict[str, str] = {}
            for name in signature.files:
                digests |= await _upload(service, chunks, values.get(name), task_id, uploaded)
            drafts.append(drafter.draft(task_id, now, given, values, digests))
        del drafter, checked  # the collector would walk them, for each start that waits
        if definition.options.unique:
            await _renew_twins(service, chunks, definition)
        if parent and parent.claim.has_run:
            started = await _find_or_store(service, chunks, definition, drafts, parent)
        else:
            started = await _store(service, chunks, definition, drafts)
        if session is not None and isinstance(runner, SessionRunner):
            children = drafts if parent else []
            undo = functools.partial(_give_back, children, parent, current_step.get(None))
            runner.note_start(definition.name, [s.id for s in started if s.id == s.draft.id], undo)
        return started
    except BaseException:
        _give_back(drafts, parent, current_step.get(None))
        raise
    finally:
        if uploaded:
            with contextlib.suppress(Exception):  # upkeep gives them up later anyway
                await chunks.runner.write(stored_files.discard, [file.id for file in uploaded])


def _give_back(
    drafts: list[NewTask], parent: AttemptState | None, step: RunningStep | None
) -> None:
    """Frees the places of undone starts among a parent's children.

    Equal children are told apart by their order. If an undone start kept its place, the parent's
    next run would count differently, and start a child twice.
    """
    for draft in reversed(drafts):
        if step:
            step.give_back(draft.key)
        if parent and draft.name in parent.earlier_children:
            parent.earlier_children[draft.name].give_back(draft)


async def _upload(
    service: Service, chunks: StoredChunks, value: object, task_id: str, uploaded: list[File]
) -> dict[str, str]:
    """The digests of an argument's files. `uploaded` also gets one that fails half way."""
    digests = {}
    for file in files_in(value):
        if file.size <= chunks.max_file_size:  # or that is the better refusal
            _require_room(service, file.size)
            uploaded.append(file)
        digest = await files.upload(file, chunks, task_id)  # which gives it its id
        digests[file.id] = digest
    return digests


def _require_room(service: Service, size: int) -> None:
    """Refuses at once what would be refused half way. A task's own calls wait for room instead."""
    if not running_attempt() and (refusal := service.store.room.refusal(size, starts=True)):
        raise refusal


def _commits(drafts: list[NewTask]) -> Iterator[list[NewTask]]:
    first = size = 0
    for index, draft in enumerate(drafts):
        size += len(draft.args)
        if index > first and (size > TURN_BYTES or index - first == _PER_COMMIT):
            yield drafts[first:index]
            first, size = index, len(draft.args)
    if drafts:
        yield drafts[first:]


async def _store(
    service: Service, chunks: StoredChunks, definition: Definition, drafts: list[NewTask]
) -> list[Started]:
    commits = [drafts] if len(drafts) == 1 else list(_commits(drafts))
    if len(commits) > 1:
        _require_room(service, sum(len(draft.args) for draft in drafts))
    started = []
    for commit in commits:
        now, answers = await chunks.runner.write_merged(enqueue.enqueue, commit)
        for place, answer in enumerate(answers):
            draft = commit[place]
            if isinstance(answer, keys.KeyReused) and await repeats.has_same_arguments(
                chunks, definition, draft, answer.task_id
            ):
                draft.fingerprint = answer.fingerprint
                now, again = await chunks.runner.write_merged(enqueue.enqueue, [draft])
                answer = again[0]
            if not isinstance(answer, str):
                raise answer
            started.append(Started(answer, draft, now))
    return started


async def _renew_twins(service: Service, chunks: StoredChunks, definition: Definition) -> None:
    store = service.store
    if definition.name not in store.twins_renewed:
        if store.database.postgres:  # outside any session, whose lock would hold others up
            chunks = service.chunks
        await repeats.renew_unique_keys(chunks, definition)
        if chunks.runner is service:  # a session may yet be rolled back
            store.twins_renewed.add(definition.name)


async def _find_or_store(
    service: Service,
    chunks: StoredChunks,
    definition: Definition,
    drafts: list[NewTask],
    parent: AttemptState,
) -> list[Started]:
    """A draft that repeats a child of the parent's earlier attempts gets that child."""
    known, name = parent.earlier_children, definition.name
    if name not in known:
        children = await chunks.runner.read_merged(links.children, (parent.claim.id, name))
        if name not in known:  # another of the parent's coroutines may have been first
            known.setdefault(name, repeats.EarlierChildren(children))
    started = {
        draft.id: Started(child, draft, service.store.now())
        for draft in drafts
        if not draft.key and (child := await known[name].take(chunks, definition, draft))
    }
    new = await _store(service, chunks, definition, [d for d in drafts if d.id not in started])
    started |= {one.draft.id: one for one in new}
    return [started[draft.id] for draft in drafts]
