"""A task's page for people."""

import asyncio

import pytest
from fastapi import FastAPI, Header, Request
from fastapi.responses import HTMLResponse
from playwright.async_api import expect

from longtasks import Context, File, TaskError

from ...support.waiting import reaches
from .conftest import MARKUP, PREFIX, button, on_the_browsers_loop

pytestmark = on_the_browsers_loop


@pytest.mark.parametrize("scripts", [False, True])
async def test_a_form_leads_to_progress_and_then_on(tasks, host, new_page, scripts):
    steps, app = asyncio.Semaphore(0), FastAPI()

    @tasks.task
    async def plan(ctx: Context):
        for done in 1, 3:
            ctx.progress(done, 4, f"{MARKUP} {done}")
            await steps.acquire()

    @app.get("/")
    async def home():
        return HTMLResponse('<link rel=icon href="data:,"><form method=post><button>Plan</button>')

    @app.post("/")
    async def submit(request: Request):
        return tasks.accepted(request, await plan.enqueue(), then="/?planned")

    page = await new_page(java_script_enabled=scripts)
    origin = (await host(app)).removesuffix(PREFIX)
    await page.goto(origin)
    await button(page, "Plan").click()
    for done in 1, 3:
        await expect(page.get_by_role("status").first).to_have_text(f"{MARKUP} {done}")
        await expect(page.get_by_role("progressbar")).to_have_js_property("value", done * 25)
        steps.release()
    await expect(page).to_have_url(f"{origin}/?planned")


async def test_each_ending_is_shown_as_text(tasks, host, new_page, expected_errors):
    expected_errors.append("404")

    @tasks.task
    def answer(how: str):
        if how == "refuse":
            raise TaskError(MARKUP)
        if how == "break":
            raise ValueError("a secret")
        return {"json": {"město": MARKUP}, "long": "x" * 60_000, "none": None}[how]

    page, base = await new_page(java_script_enabled=False), await host()
    for how, status, words in [
        ("refuse", "failed", MARKUP),
        ("break", "failed", "The task raised ValueError."),
        ("json", "succeeded", f'"město": "{MARKUP}"'),
        ("long", "succeeded", "only the start"),
        ("none", "succeeded", "It is done."),
    ]:
        handle = await answer.options(title=MARKUP).enqueue(how)
        await reaches(handle, status)
        html = await (await page.goto(f"{base}/tasks/{handle.id}/view")).text()
        await expect(page.locator("main")).to_contain_text(words)
        assert not [part for part in ("<img", "<script", "refresh", "a secret") if part in html]

    assert (await page.goto(f"{base}/tasks/<img>/view")).status == 404
    await expect(page.locator("main")).to_contain_text("There is no task '<img>'")


@pytest.mark.parametrize("scripts", [False, True])
async def test_a_link_follows_an_owners_task_to_its_download(tasks, host, new_page, scripts):
    release = asyncio.Event()

    @tasks.task
    async def export(ctx: Context) -> File:
        await release.wait()
        file = ctx.file("rows.csv")
        with file.open("w") as out:
            out.write("a,b")
        return file

    def user(x_user: str | None = Header(None)):
        return x_user

    page, base = await new_page(java_script_enabled=scripts), await host(user=user)
    url = f"{base}/tasks/{(await export.options(owner='u1').enqueue()).id}"
    links = await (await page.request.post(f"{url}/link", headers={"X-User": "u1"})).json()
    await page.goto(base.removesuffix(PREFIX) + links["view"])
    await expect(page.get_by_role("progressbar")).to_be_visible()
    release.set()
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Download rows.csv").click()
    assert (await (await download.value).path()).read_text() == "a,b"
    assert (await page.request.get(f"{url}/result")).status == 401
