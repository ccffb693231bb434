"""Generated values of the types that people write, on every way into and out of a task."""

import asyncio
import base64
import json
from collections import Counter, OrderedDict, defaultdict, deque
from datetime import UTC, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ConfigDict, HttpUrl, RootModel, Secret, SecretBytes, SecretStr, TypeAdapter

from longtasks import Context, LongTasks, Retry
from longtasks.testing import isolated

from ..api.support import events, start
from ..apps import kinds
from ..apps.kinds import ECHOES, KINDS, Colour, Level, describe
from ..conftest import serving
from ..scheduler.conftest import seeded

text = st.text(max_size=8) | st.sampled_from(["**********", "2027-01-01", "1", "red", "\n"])
floats = st.floats(allow_nan=False, allow_infinity=False)
decimals = st.decimals(allow_nan=False, allow_infinity=False)
integers = st.integers() | st.integers(-(10**60), 10**60)
offsets = st.integers(-1439, 1439).map(lambda minutes: timezone(timedelta(minutes=minutes)))
zones = st.sampled_from([None, UTC, ZoneInfo("Europe/Prague"), ZoneInfo("Asia/Kolkata")]) | offsets
paths = st.lists(st.text("ab. é", max_size=3), max_size=3).map(lambda parts: Path(*parts))
colours, days, uuids, raw = st.sampled_from(Colour), st.dates(), st.uuids(), st.binary(max_size=8)
secrets = text.map(SecretStr)


def few(items):
    return st.lists(items, max_size=3)


def keyed(keys, values):
    return st.dictionaries(keys, values, max_size=3)


invoices = st.builds(kinds.Invoice, id=st.none() | integers, due=days, total=decimals)
patches = st.fixed_dictionaries({}, optional={"firstName": st.none() | text, "age": integers})
VALUES = {
    "int": integers,
    "float": floats,
    "str": text,
    "bytes": raw,
    "decimal": decimals,
    "uuid": uuids,
    "date": days,
    # Before 1970, zones had offsets with seconds, which RFC 3339 cannot write.
    "datetime": st.datetimes(timezones=zones).filter(lambda moment: 1970 < moment.year < 9999),
    "time": st.times(timezones=st.none() | offsets),
    "timedelta": st.timedeltas(timedelta(days=-(10**6)), timedelta(days=10**6)),
    "enums": st.tuples(colours, st.sampled_from(Level)),
    "literal": st.sampled_from(["a", 1, None]),
    "number": integers | floats | st.booleans() | st.none(),
    "text_or": text | days | uuids | decimals | raw | colours | paths,
    "pet": st.builds(kinds.Cat, name=text) | st.builds(kinds.Dog, name=text),
    "secret": secrets,
    "secrets": st.tuples(raw.map(SecretBytes), days.map(Secret), few(secrets).map(set)),
    "set": few(st.tuples(integers, text)).map(frozenset),
    "pins": few(st.builds(kinds.Pin, number=st.none() | integers)).map(frozenset),
    "keys": st.tuples(
        keyed(integers, text),
        keyed(uuids, integers),
        keyed(days, st.booleans()),
        keyed(colours, integers),
    ),
    "mixed_keys": keyed(integers | text, integers).filter(lambda d: len({*map(str, d)}) == len(d)),
    "odd_keys": st.tuples(
        few(st.sampled_from([None, "", "a,b"])).map(Counter),
        keyed(st.tuples(integers, days), decimals).map(OrderedDict),
        keyed(st.none() | days, few(integers)).map(lambda d: defaultdict(list, d)),
        keyed(st.builds(kinds.Pin, number=st.none() | integers), integers),
    ),
    "abstract": st.tuples(few(days), keyed(text, decimals), few(integers).map(deque)),
    "constrained": st.integers(min_value=1),
    "addresses": st.tuples(
        st.text("aé/ ?#", max_size=6).map(lambda path: HttpUrl(f"https://example.test/{path}")),
        st.ip_addresses(v=4),
        paths,
    ),
    "alias": few(days),
    "classes": st.tuples(
        st.builds(kinds.Point, floats, raw),
        st.builds(kinds.Span, st.timedeltas(timedelta(0), timedelta(days=9))),
        st.builds(kinds.Pair, days, decimals),
        st.fixed_dictionaries({"id": uuids}, optional={"note": text}),
        few(days).map(RootModel[list[kinds.date]]),
    ),
    "patch": few(patches.map(kinds.Patch.model_validate)),
    "login": st.builds(kinds.Login, password=secrets, id=uuids),
    "account": st.builds(kinds.Account, digest=text, internal=integers, balance=decimals, id=uuids),
    "tree": st.recursive(
        st.builds(kinds.Tree, value=text | days),
        lambda trees: st.builds(kinds.Tree, value=days, below=few(trees)),
        max_leaves=4,
    ),
    "table": invoices,
    "tables": st.builds(kinds.Batch, invoices=few(invoices)),
}
# A client's JSON cannot say which choice of a union or key it means, nor what an Account hides.
ONLY_PYTHON = ("text_or", "pet", "tree", "mixed_keys", "odd_keys", "account")
AS_JSON = [label for label in KINDS if label not in ONLY_PYTHON]
json_values = st.recursive(
    st.none() | st.booleans() | integers | floats | text,
    lambda inner: few(inner) | keyed(text, inner),
    max_leaves=6,
)


def examples(strategy, count=12):
    """The same ones in every run. They are drawn first, so that their tasks can run together."""
    drawn = []
    seeded(count)(given(strategy)(lambda value: drawn.append(value)))()
    return drawn


def as_json(label, value):
    """What a client would send."""
    if label == "secret":
        return value.get_secret_value()
    if label == "login":
        return {"password": value.password.get_secret_value(), "id": str(value.id)}
    if label == "secrets":
        data, day, texts = value
        data = base64.urlsafe_b64encode(data.get_secret_value()).decode()
        return [data, str(day.get_secret_value()), [text.get_secret_value() for text in texts]]
    adapter = TypeAdapter(list[KINDS[label]], config=ConfigDict(ser_json_bytes="base64"))
    return json.loads(adapter.dump_json([value], by_alias=True))[0]


@pytest.fixture
def echoing(database_url):
    kinds.tasks.configure(database_url=database_url, shutdown_grace=0.1, processes=1)
    yield kinds.tasks
    kinds.tasks._service.configure({})


async def test_arguments_and_results_from_python(echoing):
    async with echoing:
        for label, echoes in ECHOES.items():
            values = examples(VALUES[label])
            for echo in echoes:
                handles = await echo.enqueue_many({"value": value} for value in values)
                for value, handle in zip(values, handles, strict=True):
                    seen, result = await handle.result(60)
                    assert seen == describe(value), echo.name
                    assert describe(result) == describe(value), echo.name


async def test_arguments_and_results_over_http(echoing):
    async with serving(echoing) as client:
        for label in AS_JSON:
            for value in examples(VALUES[label], 5):
                sent = {"value": as_json(label, value)}
                started = (start(client, echo.name, sent, wait=60) for echo in ECHOES[label])
                for task in await asyncio.gather(*started):
                    assert task["result"][0] == describe(value), task["name"]
                    _, result = await echoing.handle(task["id"]).result()
                    assert describe(result) == describe(value), task["name"]


async def test_a_jobs_arguments(echoing):
    with isolated(echoing) as kit:
        expected = {}
        for label in AS_JSON:
            for number, value in enumerate(examples(VALUES[label], 4)):
                name, args = f"{label}{number}", {"value": as_json(label, value)}
                await echoing.jobs.save(name, task=ECHOES[label][number % 3], args=args, every="1h")
                expected[name] = describe(value)
        kit.advance("1h")
        assert {task.job: task.result[0] for task in kit.enqueued()} == expected


def test_a_checkpoint():
    states = st.recursive(
        json_values | secrets | raw.map(SecretBytes) | integers.map(Secret),
        lambda inner: few(inner) | keyed(text, inner),
        max_leaves=5,
    )
    values, tasks = examples(states, 60), LongTasks()

    @tasks.task
    def remember(ctx: Context, number: int) -> str:
        if ctx.attempt == 1:
            ctx.checkpoint(values[number])
            raise Retry(after=0)
        return describe(ctx.saved)

    with isolated(tasks) as kit:
        remember.enqueue_many_sync({"number": number} for number in range(len(values)))
        kit.drain()
        assert [task.result for task in kit.enqueued()] == list(map(describe, values))


async def test_output(tasks):
    values = examples(json_values, 60)

    @tasks.task(expose=True)
    async def talk(ctx: Context) -> None:
        for value in values:
            ctx.emit(value)

    async with serving(tasks) as client:
        async with events(client, await start(client, "talk", wait=60)) as stream:
            heard = [data["value"] async for kind, data, _ in stream if kind == "output"]
        assert describe(heard) == describe(values)
