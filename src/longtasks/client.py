"""A client of the HTTP routes, for programs that cannot import the application.

The logic is written once, in `AsyncClient`. `Client` runs the same coroutines over blocking calls,
so they never suspend and need no event loop.
"""

import asyncio
import contextlib
import functools
import math
import random
import secrets
import time
from collections.abc import (
    AsyncGenerator,
    Awaitable,
    Callable,
    Coroutine,
    Generator,
    Iterator,
    Mapping,
)
from pathlib import Path
from typing import Any, NamedTuple, ParamSpec, Self, TypeVar
from urllib.parse import quote

import httpx
from httpx_sse import EventSource, ServerSentEvent, SSEError
from pydantic import BaseModel, ValidationError

from . import errors
from .errors import show
from .model.names import check_step_name, is_id, is_name, origin_of
from .model.steps import Step
from .model.views import Page, Task, Wait
from .plumbing import jsontext, nested
from .plumbing.bridge import run_blocking
from .plumbing.durations import Duration, retry_after, seconds
from .tasks.files import File

__all__ = ["AsyncClient", "Client", "NotAllowed", "Output"]

P = ParamSpec("P")
T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)
Upload = Path | bytes | File
Uploads = Mapping[str, Upload | list[Upload]]

_HOLD = 20  # seconds for which a server may hold an answer: within what proxies allow
_SILENCE = 45  # an event stream says something every 15 s
_SHORTEST_STREAM = 0.25  # or a proxy that ends each stream at once would cause a flood
_TRANSIENT = (408, 429, 502, 503, 504)


class NotAllowed(errors.LongTasksError):
    """The server refused the credentials, or there were none."""


_ERRORS: dict[int, type[errors.LongTasksError]] = {
    401: NotAllowed,
    402: NotAllowed,
    403: NotAllowed,
    404: errors.NotFound,
    409: errors.Conflict,
    413: errors.TooLarge,
    422: errors.InvalidInput,
    429: errors.BacklogFull,
}


class Output(NamedTuple):
    """One `ctx.emit`. Pass `number` as `after` to watch on from here."""

    number: int
    attempt: int
    value: Any


class _Transient(Exception):
    """Trying again may help."""

    def __init__(self, error: errors.LongTasksError, retry_after: float = 0) -> None:
        self.error, self.retry_after = error, retry_after


class _Backoff:
    """The pauses within one stretch of trouble."""

    def __init__(self, patience: float, deadline: float = math.inf) -> None:
        self._patience, self._deadline = patience, deadline
        self._until: float | None = None
        self._step = 0.05

    def pause_after(self, trouble: _Transient) -> float:
        """Raises once the trouble has lasted too long, or the server says that it will."""
        now = time.monotonic()
        self._until = self._until or now + self._patience
        left = min(self._until, self._deadline) - now
        if left <= trouble.retry_after:
            if self._deadline < self._until:
                raise TimeoutError(f"No answer came in time. {trouble.error}") from trouble.error
            raise trouble.error from trouble.__cause__
        self._step = min(self._step * 2, 2)
        return min(trouble.retry_after + self._step * random.uniform(0.5, 1), left)


class AsyncClient:
    """Starts and follows tasks over HTTP. `url` is all before /tasks, with the router's prefix.

    `token` is sent as `Authorization: Bearer`. `options` go to httpx, such as `headers`, `cookies`,
    `auth`, `verify`, `timeout` and `transport`. Each call keeps trying through one stretch of
    trouble for as long as `patience`; 0 never tries again.

    A `task` is a `Task` or its id. Results are plain JSON values.
    """

    _connect: Callable[..., Any] = httpx.AsyncClient

    def __init__(
        self, url: str, *, token: str | None = None, patience: Duration = 60, **options: Any
    ) -> None:
        origin_of(url)
        self._patience = seconds(patience)
        self._http = self._connect(base_url=url, **{"timeout": 30} | options)
        if token:
            self._http.headers["Authorization"] = f"Bearer {token.strip()}"

    async def start(
        self,
        name: str,
        args: Mapping[str, Any] | None = None,
        *,
        files: Uploads | None = None,
        key: str | None = None,
        webhook: str | None = None,
    ) -> Task:
        """Starts a task of an exposed type, and returns it once it is stored.

        Every try carries one idempotency key, so a lost answer never starts a second task.
        """
        if not is_name(name):
            raise errors.InvalidInput(f"{show(name)} is not the name of a task type.")
        key, values = _key(key), nested.listed(dict(args or {}))  # each try reads them

        async def post() -> httpx.Response:
            with _request(key, values, files or {}) as request:
                query = {"webhook": webhook} if webhook else None
                return await self._fetch("POST", f"tasks/{name}", params=query, **request)

        try:
            return _task((await self._persist(post)).content)
        except errors.Unavailable as error:
            error.add_note(f"The task may have started. Repeat the call with key={key!r}.")
            raise

    async def get(self, task: Task | str) -> Task:
        """The task as it is now."""
        return _task((await self._persist(lambda: self._fetch("GET", _path(task)))).content)

    async def cancel(self, task: Task | str) -> Task:
        """Safe to repeat. A running task shows `cancel_requested` until its code has stopped."""
        path = f"{_path(task)}/cancel"
        return _task((await self._persist(lambda: self._fetch("POST", path))).content)

    async def send(
        self, task: Task | str, name: str, value: object = None, *, key: str | None = None
    ) -> Task:
        """Answers an open question or, for an admin, sends any signal. All tries send it once."""
        check_step_name(name)
        path, key = f"{_path(task)}/signals/{quote(name, safe='')}", _key(key)
        headers = {"Idempotency-Key": key, "Content-Type": "application/json"}
        content = jsontext.with_secrets(value)
        post = functools.partial(self._fetch, "POST", path, headers=headers, content=content)
        try:
            return _task((await self._persist(post)).content)
        except errors.Unavailable as error:
            error.add_note(f"The value may have arrived. Repeat the call with key={key!r}.")
            raise

    async def steps(self, task: Task | str) -> list[Step]:
        """For admins: every step and wait, in the order in which they were first reached."""
        steps: list[Step] = []
        query: dict[str, str] = {}
        while True:
            get = functools.partial(self._fetch, "GET", f"{_path(task)}/steps", params=query)
            page = _parsed(Page[Step], (await self._persist(get)).content, "a list of steps")
            steps += page.items
            if not page.next:
                return steps
            query = {"cursor": page.next}

    async def question(self, task: Task | str, timeout: Duration | None = None) -> Wait | None:
        """Waits for an open question. None once the task has finished. Raises `TimeoutError`."""
        return _question(await self._poll(task, timeout, to_question=True))

    async def wait(self, task: Task | str, timeout: Duration | None = None) -> Task:
        """The task once it has finished, however it ended. Raises `TimeoutError`."""
        return await self._poll(task, timeout, to_question=False)

    async def _poll(self, task: Task | str, timeout: Duration | None, *, to_question: bool) -> Task:
        deadline = time.monotonic() + (math.inf if timeout is None else seconds(timeout))

        def poll() -> Awaitable[httpx.Response]:
            hold = round(min(max(deadline - time.monotonic(), 0), _HOLD), 3)
            return self._fetch("GET", _path(task), params={"wait": hold}, timeout=hold + 10)

        if to_question:  # a long poll would hold back one that is open already
            response = await self._persist(lambda: self._fetch("GET", _path(task)), deadline)
            if _question(latest := _task(response.content)):
                return latest
        while True:
            asked = time.monotonic()
            response = await self._persist(poll, deadline)
            question = _question(latest := _task(response.content))
            if latest.finished_at or (to_question and question):
                return latest
            if (now := time.monotonic()) >= deadline:
                hint = f" It asks {show(question.name)}." if question else ""
                raise TimeoutError(
                    f"Task {latest.id} is still {latest.status} after {timeout}.{hint}"
                )
            # A server that holds its answers sets the pace, and a pause would only miss news.
            holds = now - asked >= 1 or question
            pause = 1 if holds else _retry_after(response) or 1
            await self._sleep(max(min(asked + pause, deadline) - now, 0))

    async def result(self, task: Task | str, timeout: Duration | None = None) -> Any:
        """Waits for the result. Raises `TaskFailed`, `TaskCanceled` or `TimeoutError`."""
        ended = await self.wait(task, timeout)
        if ended.status == "canceled":
            raise errors.TaskCanceled(ended.id)
        if ended.error:
            raise errors.TaskFailed(ended.id, **ended.error.model_dump())
        return ended.result

    async def download(
        self, task: Task | str, to: Path | str, *, file: Mapping[str, Any] | None = None
    ) -> Path:
        """Waits for the result, and streams it, or one `file` within it, to a path."""
        await self.result(task)
        part = f"files/{file['url'].rpartition('/')[2]}" if file else "result"
        unfinished = Path(f"{to}.{secrets.token_hex(4)}.part")

        async def copy() -> None:
            async with self._open("GET", f"{_path(task)}/{part}") as response:
                with unfinished.open("wb") as target:
                    await self._copy(response, target.write)

        try:
            await self._persist(copy)
            return unfinished.replace(to)
        finally:
            unfinished.unlink(missing_ok=True)

    async def watch(self, task: Task | str, *, after: int = 0) -> AsyncGenerator[Task | Output]:
        """The task now and at each change, and each output once. The last is the finished task."""
        path, backoff, shown = f"{_path(task)}/events", _Backoff(self._patience), None
        while True:
            headers = {"Accept": "text/event-stream", "Last-Event-ID": str(after)}
            opened, spoke = time.monotonic(), False
            try:
                async with (
                    self._open("GET", path, headers=headers, timeout=_SILENCE) as response,
                    contextlib.aclosing(self._events(response)) as events,
                ):
                    async for event in events:
                        backoff, spoke = _Backoff(self._patience), True
                        if event.event == "output":
                            after, data = int(event.id), event.json()
                            yield Output(after, data["attempt"], data["value"])
                        elif event.event == "task" and event.data != shown:
                            latest = _task(shown := event.data)
                            yield latest
                            if latest.finished_at:
                                return
                if not spoke:
                    raise _Transient(errors.Unavailable("The event stream keeps ending empty."))
                # The server ends a long stream on purpose, so this takes no patience.
                await self._sleep(max(opened + _SHORTEST_STREAM - time.monotonic(), 0))
            except _Transient as trouble:
                await self._sleep(backoff.pause_after(trouble))

    async def aclose(self) -> None:
        """Closes the connections, as the end of `async with` does."""
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def _persist(self, step: Callable[[], Awaitable[T]], deadline: float = math.inf) -> T:
        backoff = _Backoff(self._patience, deadline)
        while True:
            try:
                return await step()
            except _Transient as trouble:
                await self._sleep(backoff.pause_after(trouble))

    async def _fetch(self, method: str, path: str, **options: Any) -> httpx.Response:
        async with self._open(method, path, **options) as response:
            await self._read(response)
            return response

    @contextlib.asynccontextmanager
    async def _open(self, method: str, path: str, **options: Any) -> AsyncGenerator[httpx.Response]:
        """A successful response, not yet read. Every error of httpx becomes ours here."""
        try:
            async with self._stream(method, path, **options) as response:
                if not response.is_success:
                    await self._read(response)
                    raise _refusal(response)
                yield response
        except SSEError:
            raise _not_ours("something other than an event stream") from None
        except httpx.LocalProtocolError:  # its text would repeat the header, which may be a secret
            raise errors.InvalidInput("A header is not valid HTTP. Check the token.") from None
        except httpx.RequestError as error:
            where = origin_of(str(self._http.base_url))
            cause = errors.Unavailable(f"{where} cannot be reached: {error!r}. Is the server up?")
            raise _Transient(cause) from error

    # The only calls that wait. `_Blocking` replaces each of them.

    def _stream(self, method: str, path: str, **options: Any) -> Any:
        return self._http.stream(method, path, **options)

    async def _read(self, response: httpx.Response) -> None:
        await response.aread()

    async def _copy(self, response: httpx.Response, write: Callable[[bytes], object]) -> None:
        async for chunk in response.aiter_bytes():
            write(chunk)

    def _events(self, response: httpx.Response) -> AsyncGenerator[ServerSentEvent]:
        return EventSource(response).aiter_sse()

    async def _sleep(self, amount: float) -> None:
        await asyncio.sleep(amount)


class _Blocking(AsyncClient):
    _connect = httpx.Client

    @contextlib.asynccontextmanager
    async def _stream(self, method: str, path: str, **options: Any) -> AsyncGenerator[Any]:
        with self._http.stream(method, path, **options) as response:
            yield response

    async def _read(self, response: httpx.Response) -> None:
        response.read()

    async def _copy(self, response: httpx.Response, write: Callable[[bytes], object]) -> None:
        for chunk in response.iter_bytes():
            write(chunk)

    async def _events(self, response: httpx.Response) -> AsyncGenerator[ServerSentEvent]:
        for event in EventSource(response).iter_sse():
            yield event

    async def _sleep(self, amount: float) -> None:
        time.sleep(amount)


class Client:
    """`AsyncClient` for plain code: the same calls, without `await`."""

    def __init__(
        self, url: str, *, token: str | None = None, patience: Duration = 60, **options: Any
    ) -> None:
        self._inner = inner = _Blocking(url, token=token, patience=patience, **options)
        self.start = _plain(inner.start)
        self.get = _plain(inner.get)
        self.cancel = _plain(inner.cancel)
        self.send = _plain(inner.send)
        self.steps = _plain(inner.steps)
        self.question = _plain(inner.question)
        self.wait = _plain(inner.wait)
        self.result = _plain(inner.result)
        self.download = _plain(inner.download)

    def watch(self, task: Task | str, *, after: int = 0) -> Generator[Task | Output]:
        """The task now and at each change, and each output once. The last is the finished task."""
        events = self._inner.watch(task, after=after)

        async def following() -> Task | Output | None:
            return await anext(events, None)

        try:
            yield from iter(_plain(following), None)
        finally:
            _plain(events.aclose)()

    def close(self) -> None:
        """Closes the connections, as the end of `with` does."""
        self._inner._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _plain(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return run_blocking(function(*args, **kwargs))

    return call


def _path(task: Task | str) -> str:
    task_id = task.id if isinstance(task, Task) else str(task)
    if not is_id(task_id):  # or it could name another route
        raise errors.no_such_task(task_id)
    return f"tasks/{task_id}"


def _key(given: str | None) -> str:
    key = given or secrets.token_urlsafe(24)
    if not (key.isascii() and key.isprintable() and key == key.strip()):
        raise errors.InvalidInput(f"The key {show(key)} does not fit a header. Use ASCII.")
    return key


def _question(task: Task) -> Wait | None:
    return next((wait for wait in task.waits or () if wait.kind == "question"), None)


@contextlib.contextmanager
def _request(key: str, args: dict[str, Any], files: Uploads) -> Iterator[dict[str, Any]]:
    """The headers and body of a start. Files are opened for each try, and streamed."""
    headers, kind = {"Idempotency-Key": key}, "application/json"
    with contextlib.ExitStack() as stack:
        parts: list[tuple[str, tuple[str, Any, str]]] = []
        for name, given in files.items():
            for file in map(File.of, given if isinstance(given, list) else [given]):
                parts.append((name, (file.name, stack.enter_context(file.open()), file.media_type)))
        if parts:  # as JSON parts, since a plain field cannot tell null or 1 from "null" or "1"
            texts = {name: jsontext.with_secrets(value) for name, value in args.items()}
            parts += [(name, ("blob", text.encode(), kind)) for name, text in texts.items()]
            yield {"headers": headers, "files": parts}
        else:
            content = jsontext.with_secrets(args | dict(files))
            yield {"headers": headers | {"Content-Type": kind}, "content": content}


def _task(text: bytes | str) -> Task:
    return _parsed(Task, text, "a task")


def _parsed(model: type[M], text: bytes | str, what: str) -> M:
    try:
        return model.model_validate_json(text)
    except ValidationError:
        raise _not_ours(f"{show(text)} instead of {what}") from None


def _not_ours(answer: str) -> errors.ConfigError:
    return errors.ConfigError(f"The server sent {answer}. Check the URL: it ends before /tasks.")


def _refusal(response: httpx.Response) -> Exception:
    status, url = response.status_code, response.url
    detail = f"{origin_of(str(url))}{url.path} answered {status} {response.reason_phrase}."
    usual: type[errors.LongTasksError] = errors.ConfigError
    if response.headers.get("content-type") == "application/problem+json":
        usual = errors.InvalidInput  # the host's dependencies may refuse with any status
        with contextlib.suppress(ValueError, LookupError, TypeError):
            detail = str(response.json()["detail"])
    elif status < 500 and status not in _TRANSIENT:
        detail += " Check the URL, which ends before /tasks, and the credentials."
    if status >= 500 or status == 408:
        usual = errors.Unavailable
    error = _ERRORS.get(status, usual)(detail)
    return _Transient(error, _retry_after(response)) if status in _TRANSIENT else error


def _retry_after(response: httpx.Response) -> float:
    return max(retry_after(response.headers.get("retry-after", ""), time.time()) or 0, 0)
