"""The dashboard's forms: they lose nothing that was typed, and send exactly that."""

import asyncio
import enum
import time
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from playwright.async_api import expect
from pydantic import BaseModel

from longtasks import File

from ...support.processes import ADMIN_TOKEN
from .conftest import (
    button,
    card,
    fill,
    on_both_databases,
    on_the_browsers_loop,
    opened_task,
    refusal_at,
)

pytestmark = on_the_browsers_loop


@pytest.fixture
def report(tasks):
    @tasks.task
    def report(to: str = "a", copies: int = 1): ...

    return report


async def saved(page, tasks, name="job", press="Save"):
    await button(page, press).click()
    await expect(card(page, "Runs")).to_be_visible()
    return await tasks.jobs.get(name)


@on_both_databases
async def test_two_tabs_keep_both_edits_or_say_where_they_clash(
    tasks, report, dashboard, page, expected_errors
):
    expected_errors.append("412")
    await tasks.jobs.save("job", task=report, every="1h", args={"to": "a", "copies": 1})
    base, other = await dashboard(), await page.context.new_page()

    async def edit_in_both(first, second):
        for tab, values in (page, first), (other, second):
            await tab.goto(f"{base}/ops#/jobs/job/edit")
            await fill(tab, values)
        await saved(page, tasks)

    await edit_in_both({"to": "b", "Every": "2h"}, {"copies": "5"})
    job = await saved(other, tasks)
    assert (job.args, job.every) == ({"to": "b", "copies": 5}, "2h")

    await edit_in_both({"Every": "3h", "to": "c", "copies": "6"}, {"Every": "4h", "to": "d"})
    await button(other, "Save").click()
    await expect(other.locator(".refusal")).to_contain_text('Every is now "3h"; to is now "c"')
    assert (await tasks.jobs.get("job")).every == "3h"
    job = await saved(other, tasks)
    assert (job.args, job.every) == ({"to": "d", "copies": 6}, "4h")


@on_both_databases
async def test_the_next_times_are_those_at_which_the_job_will_run(tasks, report, dashboard, page):
    start = datetime.now(UTC).replace(microsecond=0) - timedelta(minutes=20)
    await tasks.jobs.save("job", task=report, every="1h", start_at=start)
    await dashboard("/jobs/job/edit")
    await page.get_by_label("Every").fill("2h")
    first = page.get_by_label("Next times").get_by_role("listitem").first
    due = start + timedelta(hours=2)
    await expect(first).to_contain_text(f"{due.hour % 12 or 12}:{due:%M:%S}")
    assert (await saved(page, tasks)).next_run_at == due

    await dashboard("/new-job")
    await page.clock.set_system_time(time.time() - 1.2)  # too little for the page to be sure of
    await fill(page, {"Every": "1d", "First run": "2020-01-01 09:00"})
    await expect(first).to_contain_text("at once")


async def test_a_time_is_read_and_shown_in_the_jobs_zone(tasks, report, dashboard, page):
    await dashboard("/new-job")
    typed = {"Name": "job", "Every": "1d", "First run": "2100-01-05 09:00"}
    await fill(page, typed | {"Time zone": "Asia/Tokyo"})
    job = await saved(page, tasks, press="Create")
    assert job.next_run_at == datetime(2100, 1, 5, tzinfo=UTC)
    await page.get_by_role("link", name="Edit").click()
    await expect(page.get_by_label("First run")).to_have_value("2100-01-05 09:00")
    await page.get_by_label("Time zone").fill("UTC")
    assert (await saved(page, tasks)).next_run_at == datetime(2100, 1, 5, 9, tzinfo=UTC)


async def test_a_refusal_is_at_its_field_in_the_forms_words(
    tasks, report, dashboard, page, expected_errors
):
    expected_errors += ["409", "422"]
    await tasks.jobs.save("job", task=report, cron="@daily")
    await page.set_viewport_size({"width": 360, "height": 500})
    await dashboard("/jobs/job/edit")

    async def refused(label, text, words, then):
        field = page.get_by_label(label, exact=True)
        await field.fill(text)
        await page.get_by_label("Ends").press("Enter")
        await expect(refusal_at(page, label)).to_contain_text(words)
        await expect(refusal_at(page, label)).to_be_in_viewport()
        await expect(field).to_be_focused()
        assert "Job " not in await refusal_at(page, label).inner_text()
        await field.fill(then)

    await refused("Cron", " ", "Fill this in", "@daily")
    await refused("Cron", "@every 5m", "Give “Every” as '5m' instead.", "@daily")
    await page.get_by_label("First run").fill("2100-01-01")
    await refused("Ends", "2099-01-01", "is before “First run”.", "")
    assert (await tasks.jobs.get("job")).cron == "@daily"

    await dashboard("/new-job")
    await page.get_by_label("Every").fill("1h")
    await refused("Name", "two words", "'two words' is not a name.", "")
    await refused("Name", "job", "There is already a job", "")


async def test_what_was_typed_outlasts_another_type_and_the_session(
    tasks, report, dashboard, page, expected_errors
):
    expected_errors.append("401")
    tasks.task(lambda: None, name="sweep")
    await dashboard("/new-job")
    await fill(page, {"Name": "job", "Every": "1h", "to": "typed"})
    for name in "sweep", "report":
        await page.get_by_label("Task type").select_option(name)
    await page.context.clear_cookies()
    await expect(page.locator("#banner")).to_contain_text("Your session has ended.")
    await button(page, "Create").click()
    await button(page.locator("main"), "Sign in again").click()
    await page.get_by_label("Admin token").fill("wrong")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("dialog")).to_contain_text("not an admin's token")
    await page.get_by_label("Admin token").fill(ADMIN_TOKEN)
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("Your session has ended.")).to_have_count(0)
    assert (await saved(page, tasks, press="Create")).args == {"to": "typed"}


async def test_a_form_hears_that_the_server_is_away_and_goes_on_after(
    tasks, report, dashboard, page, expected_errors
):
    expected_errors.append("ERR_FAILED")
    await page.clock.install()
    await dashboard("/start")
    await page.get_by_label("to", exact=True).fill("typed")
    banner, held = page.locator("#banner"), asyncio.Queue()
    await page.route("**/ops/workers", lambda route: held.put_nowait(route), times=1)
    await page.clock.run_for(1500)
    hanging = await held.get()
    await page.route("**/api/v1/**", lambda route: route.abort())
    await page.clock.run_for(4000)
    await expect(banner).to_contain_text("slow to answer")
    await hanging.abort()
    await expect(banner).to_contain_text("cannot be reached")
    await expect(page.get_by_label("to", exact=True)).to_have_value("typed")

    await page.evaluate("location.hash = '/new-job'")
    await expect(page.get_by_text("It opens by itself")).to_be_visible()
    await page.unroute_all()
    await expect(page.get_by_role("heading", name="New job")).to_be_visible()
    await expect(banner).to_be_empty()


@on_both_databases
@pytest.mark.parametrize("with_a_file", [False, True])
async def test_starting_again_after_a_lost_answer_gives_one_task(
    tasks, dashboard, page, with_a_file
):
    @tasks.task(expose=True)
    def once(source: File | None): ...

    await dashboard("/start")
    if with_a_file:
        file = {"name": "in.txt", "mimeType": "text/plain", "buffer": b"ab"}
        await page.get_by_label("source").set_input_files(file)
    # Not Playwright's own interception, which cannot pass a file on.
    await page.evaluate("""() => {
        const real = fetch;
        fetch = async (url, init) => {
            if (init.method !== "POST") return real(url, init);
            fetch = real;
            await real(url, init);
            throw new TypeError("The answer was lost.");
        };
    }""")
    await button(page, "Start").click()
    await expect(page.locator(".refusal")).to_contain_text("Check that it is running.")
    await button(page, "Start").click()
    handle = await opened_task(page, tasks)
    assert [task.id for task in (await tasks.list()).items] == [handle.id]


@on_both_databases
async def test_starting_a_twin_says_so(tasks, dashboard, page):
    @tasks.task(unique=True)
    async def only(n: int):
        await asyncio.Event().wait()

    twin = await only.enqueue(1)
    for n in "2", "1":
        await dashboard("/start")
        await page.get_by_label("n", exact=True).fill(n)
        await button(page, "Start").click()
        assert ((await opened_task(page, tasks)).id == twin.id) == (n == "1")
        await expect(page.get_by_text("Nothing new was started")).to_have_count(int(n == "1"))


class Line(BaseModel):
    price: Decimal


@on_both_databases
async def test_a_decimal_keeps_its_digits_in_a_task_and_in_a_job(tasks, dashboard, page):
    @tasks.task
    def bill(price: Decimal, long: Decimal | None, line: Line, more: list[Decimal]) -> str:
        return " ".join(map(str, [price, long, line.price, *more]))

    long = "1234567890.1234567890"
    typed = {"price": "19.90", "long": long, "line": '{"price": 2.50}', "more": f"1.10, {long}"}
    expected = f"19.90 {long} 2.50 1.10 {long}"
    await dashboard("/start")
    await fill(page, typed)
    await button(page, "Start").click()
    assert await (await opened_task(page, tasks)).result() == expected

    await dashboard("/new-job")
    await fill(page, typed | {"Name": "job", "Every": "1d"})
    await saved(page, tasks, press="Create")
    assert await (await tasks.jobs.run("job")).result() == expected


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


async def test_values_are_typed_as_people_write_them(tasks, dashboard, page):
    got = {}

    @tasks.task
    def plan(
        ids: list[int],
        tags: list[str],
        wait: timedelta,
        waits: list[timedelta],
        level: Level,
        scan: File | None,
        note: str | None,
        most: int | None = 5,
    ):
        got.update({name: value for name, value in locals().items() if name != "got"})

    await dashboard("/start?name=nosuch")
    await expect(page.get_by_text("no task type “nosuch”")).to_be_visible()
    await page.get_by_label("Task type").select_option("plan")
    await expect(page.get_by_text("It runs without the file “scan”")).to_be_visible()
    await fill(page, {"ids": "1,2, 3", "tags": '007, "a, b", c d', "wait": "10m"})
    await fill(page, {"waits": "1d 1h30m, 90, 500ms, 0s, PT1M"})
    await page.get_by_label("level").select_option(label="HIGH (2)")
    await page.get_by_label("None for most").check()
    await button(page, "Start").click()
    await (await opened_task(page, tasks)).result()
    assert got == {
        "ids": [1, 2, 3],
        "tags": ["007", "a, b", "c d"],
        "wait": timedelta(minutes=10),
        "waits": [timedelta(seconds=n) for n in (91800, 90, 0.5, 0, 60)],
        "level": Level.HIGH,
        "scan": None,
        "note": None,
        "most": None,
    }
