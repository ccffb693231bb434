"""`longtasks.client`, against a real server wherever one can show the behaviour."""

import contextlib
import email.utils
import inspect
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from longtasks import (
    BacklogFull,
    ConfigError,
    Conflict,
    File,
    InvalidInput,
    NotFound,
    TaskCanceled,
    TaskFailed,
    TooLarge,
    Unavailable,
)
from longtasks import client as client_module
from longtasks.client import AsyncClient, Client, NotAllowed, Output

from .apps.shop import Seat
from .conftest import sqlite_only
from .support.postgres import free_port
from .support.processes import ADMIN_TOKEN, Launcher
from .support.waiting import until

APP, PREFIX = "tests.apps.shop:app", "/api/v1"
HEALTH = f"{PREFIX}/ops/health"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with contextlib.closing(Launcher(folder, f"sqlite:///{folder}/tasks.db")) as launch:
        settings = {"max_args_size": 10_000, "max_pending_per_owner": 1}
        yield launch.uvicorn(APP, health=HEALTH, **settings).url + PREFIX


class Awaited:
    """`Client` with the manners of `AsyncClient`, so that each test covers both."""

    def __init__(self, *args, **options):
        self._client = Client(*args, **options)

    def __getattr__(self, name):
        async def call(*args, **options):
            return getattr(self._client, name.replace("aclose", "close"))(*args, **options)

        return call

    async def watch(self, *args, **options):
        with contextlib.closing(self._client.watch(*args, **options)) as events:
            for event in events:
                yield event


@pytest.fixture(params=[Awaited, AsyncClient], ids=["sync", "async"])
async def connect(request, url):
    """Each test signs in as an owner of its own."""
    async with contextlib.AsyncExitStack() as stack:

        def connect(url=url, **options):
            defaults = {"token": request.node.name, "trust_env": False, "verify": False}
            client = request.param(url, **defaults | options)
            stack.push_async_callback(client.aclose)
            return client

        yield connect


async def test_start_get_wait_and_result(connect, url):
    client = connect(f"{url}/")
    task = await client.start("add", {"a": 2, "b": 3})
    assert task.url == f"{PREFIX}/tasks/{task.id}"
    assert await client.result(task) == 5
    assert await client.get(task.id) == await client.wait(task, timeout=0)
    keyed = await client.start("add", {"a": 1}, key="order-7")
    assert (await client.start("add", {"a": 1}, key="order-7")).id == keyed.id != task.id


async def test_a_failure_a_timeout_and_a_cancel(connect):
    client = connect()
    with pytest.raises(TaskFailed) as failure:
        await client.result(await client.start("refuse", {"text": "Sold out."}))
    assert (failure.value.code, failure.value.message) == ("refused", "Sold out.")
    task = await client.start("count", {"to": 1, "stop_at": 0})
    with pytest.raises(TimeoutError, match=task.id):
        await client.result(task, timeout="50ms")
    with pytest.raises(BacklogFull):
        await connect(patience=1).start("count", {"to": 1})
    assert (await client.cancel(task)).cancel_requested
    with pytest.raises(TaskCanceled):
        await client.result(task)


async def test_refusals_are_our_own_errors(connect, url):
    client = connect()
    task = await client.start("add", {"a": 1})
    for kind, words, call in [
        (InvalidInput, "a: required", client.start("add")),
        (InvalidInput, "nan", client.start("add", {"a": float("nan")})),
        (InvalidInput, "not the name", client.start("../jobs")),
        (InvalidInput, "header", client.start("add", {"a": 1}, key="a\nb")),
        (InvalidInput, "not a file", client.start("shout", files={"source": Path("absent")})),
        (InvalidInput, "webhook", client.start("add", {"a": 1}, webhook=url)),
        (TooLarge, "max_args_size", client.start("describe", {"zip": "x" * 11_000})),
        (NotFound, "Did you mean 'add'", client.start("ad")),
        (NotFound, "no task", client.get("../ops/health")),
        (NotFound, "no task", connect(token="stranger").cancel(task)),
        (NotFound, "no task", anext(client.watch("0" * 32))),
        (NotFound, "Check the URL", connect(url.removesuffix(PREFIX)).get(task)),
        (NotAllowed, "Sign in", connect(token=None).get(task)),
    ]:
        with pytest.raises(kind, match=words):
            await call
    with pytest.raises(InvalidInput, match="not an HTTP URL"):
        connect("localhost:8000")


async def test_watch_gives_each_output_and_ends_with_the_task(connect):
    client = connect()
    task = await client.start("count", {"to": 3})
    events = [event async for event in client.watch(task)]
    assert [e for e in events if isinstance(e, Output)] == [(1, 1, 0), (2, 1, 1), (3, 1, 2)]
    assert (events[-1].status, events[-1].result) == ("succeeded", 3)
    assert [event async for event in client.watch(task, after=2)] == [(3, 1, 2), events[-1]]
    endless = await client.start("count", {"to": 1, "stop_at": 0})
    async with contextlib.aclosing(client.watch(endless)) as events:
        assert (await anext(events)).finished_at is None
    await client.cancel(endless)


async def test_a_task_is_followed_through_its_waits(connect):
    client, admin = connect(), connect(token=ADMIN_TOKEN)
    name = "seat? 50% #č"
    task = await client.start("book", {"question": name})
    question = await client.question(task)
    assert (question.name, question.prompt) == (name, "Which seat?")
    assert question.schema["required"] == ["row"]
    for kind, words, call in [
        (TimeoutError, "still waiting after 0. It asks 'seat", client.result(task, timeout=0)),
        (InvalidInput, "row: 'x'", client.send(task, name, {"row": "x"})),
        (InvalidInput, "no slash", client.send(task, "../cancel")),
        (InvalidInput, "header", client.send(task, name, key="a\nb")),
        (NotAllowed, "no open question", client.send(task, "paid", 1)),
        (NotAllowed, "admin", client.steps(task)),
    ]:
        with pytest.raises(kind, match=words):
            await call
    await client.send(task, name, {"row": 13})
    assert "no row 13" in (await client.question(task)).reason
    await client.send(task, name, Seat(row=4, pin="1234"))
    with pytest.raises(Conflict, match="answered"):
        await client.send(task, name, {"row": 5})
    with pytest.raises(TimeoutError):
        await client.question(task, timeout="50ms")
    async with contextlib.aclosing(client.watch(task)) as events:
        while not (waits := (await anext(events)).waits):
            pass
        assert (waits[0].kind, waits[0].name) == ("signal", "paid")
        for amount, key in (7, "first"), (8, "first"), (9, None):
            await admin.send(task.id, "paid", amount, key=key)
        assert [event async for event in events][-1].result == [4, "1234", 7, 9]
    assert await client.question(task) is None
    assert [step.name for step in await admin.steps(task)] == ["hold", name, "paid", "paid"]


async def test_a_secret_among_the_arguments_arrives_unmasked(connect):
    client, args = connect(), {"seat": Seat(row=1, pin="1234")}
    for files in {}, {"source": b"text"}:
        assert await client.result(await client.start("reveal", args, files=files)) == "1234"


async def test_steps_are_listed_past_the_first_page(connect):
    admin = connect(token=ADMIN_TOKEN)
    task = await admin.wait(await admin.start("march", {"steps": 1001}))
    assert [step.result for step in await admin.steps(task)] == list(range(1001))


async def test_files_go_up_and_come_down(connect):
    client = connect()
    Path("big.txt").write_bytes(b"ab" * 1_500_000)
    task = await client.start("shout", {"end": "!"}, files={"source": Path("big.txt")})
    assert (await client.download(task, "loud.txt")).read_bytes() == b"AB" * 1_500_000 + b"!"
    sources = [b"one", File.of(b"two", name="č.csv")]
    awkward = {"tags": [], "note": None, "extra": "123"}
    task = await client.start("bundle", awkward, files={"sources": sources})
    result = await client.result(task)
    assert result["others"] == list(awkward.values())
    second = result["sources"][1]
    assert (second["name"], second["media_type"]) == ("č.csv", "text/csv")
    assert (await client.download(task, "two", file=second)).read_bytes() == b"two"
    with pytest.raises(NotFound):
        await client.download(task, "three", file={"url": "0" * 32})
    assert sorted(path.name for path in Path().iterdir()) == ["big.txt", "loud.txt", "two"]


class Flaky(httpx.HTTPTransport):
    """Delivers every request, but loses the first answer."""

    def __init__(self):
        super().__init__(verify=False)
        self.answers = []

    def handle_request(self, request):
        response = super().handle_request(request)
        response.read()
        self.answers.append(response.json())
        if len(self.answers) == 1:
            raise httpx.ReadError("The answer was lost.")
        return response


def test_a_lost_answer_starts_no_second_task(url):
    with Client(url, token="flaky", transport=(flaky := Flaky())) as client:
        task = client.start("shout", files={"source": b"once"})
        assert [answer["id"] for answer in flaky.answers] == [task.id, task.id]
        assert client.result(task)["size"] == 4


def test_each_try_sends_all_of_a_generator(url):
    with Client(url, token="flaky", transport=Flaky()) as client:
        task = client.start("bundle", {"tags": iter("ab")}, files={"sources": [b"one"]})
        assert client.result(task)["others"][0] == ["a", "b"]


def test_a_lost_answer_sends_no_second_signal(url):
    with Client(url, token=ADMIN_TOKEN, trust_env=False) as admin:
        task = admin.start("book")
        for name, value in ("seat", {"row": 1}), ("paid", 7), ("paid", 8):
            with Client(url, token=ADMIN_TOKEN, transport=(flaky := Flaky())) as client:
                client.send(task, name, value)
            assert len(flaky.answers) == 2
        assert admin.result(task) == [1, "", 7, 8]


@sqlite_only
def test_every_call_rides_out_a_kill_and_a_restart(launch):
    server = launch.uvicorn(APP, health=HEALTH)
    with (
        Client(server.url + PREFIX, token="ann", trust_env=False) as client,
        ThreadPoolExecutor() as pool,
    ):
        task, events = client.start("count", {"to": 6, "stop_at": 3}), []
        watching = pool.submit(lambda: [events.append(event) for event in client.watch(task)])
        waiting = pool.submit(client.result, task)
        until(lambda: (3, 1, 2) in events)
        server.kill()
        starting = pool.submit(lambda: client.result(client.start("add", {"a": 1})))
        Path("go").touch()
        launch.uvicorn(APP, port=server.port, health=HEALTH)
        assert (waiting.result(), starting.result()) == (6, 2)
        watching.result()
    outputs = [(event.attempt, event.value) for event in events if isinstance(event, Output)]
    assert outputs == [(1, 0), (1, 1), (1, 2), (2, 3), (2, 4), (2, 5)]
    assert (events[-1].status, events[-1].interruptions) == ("succeeded", 1)


# With scripted answers, and a clock that only sleeping moves.

ID = "a" * 32


def a_task(status="succeeded"):
    ended = "2027-01-01T00:00:00Z" if status == "succeeded" else None
    times = dict.fromkeys(["created_at", "run_at"], "2027-01-01T00:00:00Z")
    blank = dict.fromkeys(["title", "progress", "error", "started_at", "expires_at"])
    counts = {"attempts": 1, "interruptions": 0, "cancel_requested": False, "finished_at": ended}
    return {"id": ID, "name": "add", "status": status, "url": "", **times, **blank, **counts}


class Clock:
    def __init__(self):
        self.pauses = []
        self.sleep = self.pauses.append

    def monotonic(self):
        return 1e9 + sum(self.pauses)

    time = monotonic


@pytest.fixture
def pauses(monkeypatch):
    monkeypatch.setattr(client_module, "time", clock := Clock())
    return clock.pauses


def scripted(*answers, **options):
    """The last answer repeats."""
    queue = list(answers)
    transport = httpx.MockTransport(lambda _: queue.pop(0) if queue[1:] else queue[0])
    return Client("http://test", transport=transport, **options)


def test_retry_after_is_honoured_as_seconds_and_as_a_date(pauses):
    date = email.utils.formatdate(1e9 + 20, usegmt=True)
    client = scripted(
        httpx.Response(503, headers={"Retry-After": date}),
        httpx.Response(429, headers={"Retry-After": "7"}),
        httpx.Response(502, headers={"Retry-After": "soon"}),
        httpx.Response(202, json=a_task("queued")),
        httpx.Response(200, json=a_task("scheduled"), headers={"Retry-After": "30"}),
        httpx.Response(200, json=a_task()),
    )
    assert client.wait(client.start("add")).status == "succeeded"
    assert list(map(int, pauses)) == [20, 7, 0, 30] and pauses[2] > 0


def test_there_is_no_pause_after_an_answer_that_was_held(pauses):
    answers = [a_task(), a_task("waiting")]

    def hold(request):
        pauses.append(float(request.url.params["wait"]))
        return httpx.Response(200, json=answers.pop(), headers={"Retry-After": "30"})

    Client("http://test", transport=httpx.MockTransport(hold)).wait(ID)
    assert pauses == [20, 0, 20]


def test_patience_and_the_timeout_bound_the_trouble(pauses):
    with Client(
        f"http://me:hunter2@127.0.0.1:{free_port()}", patience=9, trust_env=False
    ) as client:
        for call in (client.get, client.wait, lambda id: next(client.watch(id)), client.start):
            pauses.clear()
            with pytest.raises(Unavailable, match="cannot be reached") as error:
                call(ID)
            assert sum(pauses) == pytest.approx(9) and "hunter2" not in str(error.value)
        assert "Repeat the call with key=" in error.value.__notes__[0]
        with pytest.raises(Unavailable, match="Repeat the call with key='k'"):
            client.send(ID, "paid", key="k")
        pauses.clear()
        with pytest.raises(TimeoutError):
            client.result(ID, timeout=2)
        with pytest.raises(TimeoutError):
            client.question(ID, timeout=3)
        assert sum(pauses) == pytest.approx(2 + 3)


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        (httpx.Response(429, headers={"Retry-After": "3600"}), BacklogFull),
        (httpx.Response(500), Unavailable),
        (httpx.Response(409), Conflict),
        (httpx.Response(415, headers={"Content-Type": "application/problem+json"}), InvalidInput),
        (httpx.Response(302, headers={"Location": "/sign-in"}), ConfigError),
        (httpx.Response(200, html="<h1>Welcome</h1>"), ConfigError),
    ],
)
def test_what_waiting_cannot_mend_is_raised_at_once(pauses, answer, kind):
    client = scripted(answer)
    for call in client.get, lambda id: next(client.watch(id)):
        with pytest.raises(kind):
            call(ID)
    assert pauses == []


def a_stream(*events):
    text = "".join(
        f'id: {event}\nevent: output\ndata: {{"attempt": 1, "value": null}}\n\n'
        if isinstance(event, int)
        else f"event: task\ndata: {json.dumps(a_task(event))}\n\n"
        for event in events
    )
    return text.encode()


def test_a_stream_that_the_server_ends_is_opened_again_at_once_and_takes_no_patience(pauses):
    streams = [
        a_stream("running", 1),
        a_stream("running"),
        a_stream("running", 2, 3)[:-1],  # the last event is torn
        a_stream(3),
        a_stream(4, "succeeded"),
    ]
    after = []

    def answer(request):
        after.append(request.headers["last-event-id"])
        pauses.append(30)  # how long the stream lasts
        headers = {"Content-Type": "text/event-stream"}
        return httpx.Response(200, headers=headers, content=streams.pop(0))

    client = Client("http://test", patience=0, transport=httpx.MockTransport(answer))
    seen = [e.number if isinstance(e, Output) else e.status for e in client.watch(ID)]
    assert seen == ["running", 1, 2, 3, 4, "succeeded"]
    assert (after, sum(pauses)) == (["0", "1", "1", "2", "3"], 5 * 30)


def test_streams_that_end_at_once_cause_no_flood_and_empty_ones_spend_patience(pauses):
    def ends(*events):
        headers = {"Content-Type": "text/event-stream"}
        return httpx.Response(200, headers=headers, content=a_stream(*events))

    with pytest.raises(Unavailable, match="keeps ending empty"):
        list(scripted(ends("running"), ends("running"), ends(), patience=5).watch(ID))
    assert pauses[:2] == [0.25, 0.25] and sum(pauses[2:]) == pytest.approx(5)


def test_both_clients_have_the_same_calls():
    client = scripted(httpx.Response(200))
    for name in {name for name in vars(AsyncClient) if name[0] != "_"} - {"aclose"}:
        _, *expected = inspect.signature(getattr(AsyncClient, name)).parameters.values()
        assert list(inspect.signature(getattr(client, name)).parameters.values()) == expected
