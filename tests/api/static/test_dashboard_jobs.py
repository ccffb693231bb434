"""The dashboard's jobs."""

from playwright.async_api import expect

from longtasks import Context, TaskError

from ...support.waiting import eventually
from .conftest import button, card, confirm, on_the_browsers_loop

pytestmark = on_the_browsers_loop


async def test_a_job_is_run_paused_and_resumed(tasks, dashboard, page):
    runs = []

    @tasks.job(cron="30 2 1 1 *", timezone="Europe/Prague")
    async def yearly(ctx: Context):
        runs.append(ctx.id)
        if len(runs) == 1:
            raise TaskError("The first run breaks.")

    await dashboard("/jobs")
    row = page.locator("tbody tr")
    await expect(row).to_contain_text((await tasks.jobs.get("yearly")).schedule)
    await button(row, "Run now yearly").click()
    await expect(row).to_contain_text("Failing")
    await row.get_by_role("link").click()
    await expect(page.get_by_text("The last run failed: The first run breaks.")).to_be_visible()
    await expect(button(page, "Delete")).to_have_count(0)
    await button(page, "Run now yearly").click()
    await expect(page.get_by_role("img", name="Newest first: succeeded, failed")).to_be_visible()

    await button(page, "Pause yearly").click()
    await expect(button(page, "Resume yearly")).to_be_focused()
    assert (await tasks.jobs.get("yearly")).paused
    await page.keyboard.press("Enter")
    await expect(button(page, "Pause yearly")).to_be_visible()
    assert not (await tasks.jobs.get("yearly")).paused
    await card(page, "Runs").get_by_role("link", name=runs[0][-8:]).click()
    await expect(page.get_by_role("heading", name="Attempt 1")).to_be_visible()


async def test_a_job_is_created_with_a_preview_and_deleted(tasks, dashboard, page, expected_errors):
    expected_errors += ["422", "404"]

    @tasks.task
    def sweep(days: int): ...

    await dashboard("/jobs")
    await page.get_by_role("link", name="New job").click()
    await page.get_by_label("Name").fill("two words")
    await page.get_by_label("days").fill("30")
    await page.get_by_label("Repeats").select_option("cron")
    preview = page.get_by_label("Next times")
    await page.get_by_label("Cron", exact=True).fill("0 0 30 2 *")
    await expect(preview).to_contain_text("never fires")
    await page.get_by_label("Cron", exact=True).fill("30 2 * * 1-5")
    await page.get_by_label("Time zone").fill("Asia/Tokyo")
    await page.get_by_label("First run").fill("2100-01-01T00:00:00+09:00")
    times = ["Fri, Jan 1, 2100, 2:30:00 AM GMT+9", *(f"Jan {day}, 2100" for day in (4, 5, 6, 7))]
    await expect(preview.get_by_role("listitem")).to_contain_text(times)

    await page.get_by_text("More options").click()
    await page.get_by_label("Retries").fill("0")
    await page.get_by_label("Serial").check()
    await button(page, "Create").click()
    await expect(page.locator("form").get_by_role("alert")).to_contain_text("is not a name")
    await page.get_by_label("Name").fill("night:sweep")
    await button(page, "Create").click()
    await expect(card(page, "Runs")).to_contain_text("No runs yet")
    job = await tasks.jobs.get("night:sweep")
    assert (job.cron, job.timezone, job.args) == ("30 2 * * 1-5", "Asia/Tokyo", {"days": 30})
    assert (job.retries, job.serial, job.timeout) == (0, True, None)

    await button(page, "Delete").click()
    await confirm(page, "Delete the job night:sweep?", "Delete")
    await expect(page.get_by_text("No jobs yet")).to_be_visible()


async def test_an_edit_changes_only_what_was_edited(tasks, dashboard, page):
    @tasks.task
    def report(to: str, text: str, account: int, empty: str, copies: int = 1): ...

    args = {"to": "a", "text": "two\nlines", "account": 2**63 + 1, "empty": "", "copies": 3}
    before = await tasks.jobs.save("daily", task=report, every=86400, args=args, timeout="1m")
    await dashboard("/jobs/daily")
    await page.get_by_role("link", name="Edit").click()
    await page.get_by_label("to", exact=True).fill("b")
    await page.get_by_label("copies").fill("")
    await tasks.jobs.save("daily", title="Someone else's edit")
    await button(page, "Save").click()
    await expect(page.get_by_role("heading", name="Someone else's edit")).to_be_visible()
    after = await tasks.jobs.get("daily")
    del args["copies"]
    assert after.args == args | {"to": "b"}
    assert (after.next_run_at, after.every, after.timeout) == (before.next_run_at, 86400, 60)

    await page.get_by_role("link", name="Edit").click()
    await page.get_by_label("Repeats").select_option("cron")
    await page.get_by_label("Cron", exact=True).fill("@weekly")
    await button(page, "Save").click()

    async def is_weekly():
        job = await tasks.jobs.get("daily")
        return (job.cron, job.every) == ("@weekly", None)

    await eventually(is_weekly)
