"""Pages from a second origin."""

import asyncio

import pytest
from fastapi import FastAPI
from fastapi.responses import HTMLResponse

from longtasks import Context
from longtasks.api.standalone import create_app

from ...support.waiting import eventually, reaches
from .conftest import on_the_browsers_loop, sign_in

pytestmark = on_the_browsers_loop


@pytest.fixture
def wait(tasks):
    @tasks.task(expose=True)
    async def wait(ctx: Context):
        ctx.emit("waiting")
        await asyncio.Event().wait()

    return wait


def blank_site():
    app = FastAPI()
    app.get("/")(lambda: HTMLResponse('<link rel=icon href="data:,"><body>'))
    return app


async def test_an_allowed_origin_reads_the_headers_and_uses_the_client(tasks, wait, serve, page):
    site = await serve(blank_site())
    tasks.configure(cors_origins=[site], api_tokens={"spa": "spa-token"})
    api = await serve(create_app(tasks.router(), tasks.settings, anonymous=False))
    await page.goto(site)
    seen = await page.evaluate(
        """async (api) => {
            const headers = { Authorization: "Bearer spa-token" };
            const answer = await fetch(`${api}/tasks/wait`, { method: "POST", headers });
            const { Client } = await import(`${api}/tasks/client.js`);
            const handle = await new Client({ headers }).start("wait");
            const output = await new Promise((resolve) => handle.on("output", resolve));
            await handle.cancel();
            return {
                id: (await answer.json()).id,
                headers: ["Location", "Retry-After"].map((name) => answer.headers.get(name)),
                followed: [output.value, (await handle.finished()).status],
            };
        }""",
        api,
    )
    assert seen["headers"] == [f"{api}/tasks/{seen['id']}", "1"]
    assert seen["followed"] == ["waiting", "canceled"]


async def test_any_other_origin_cannot_start_cancel_read_or_frame(
    tasks, wait, serve, page, expected_errors
):
    expected_errors += ["403", "CORS", "ERR_FAILED", "frame-ancestors"]
    site = await serve(blank_site())  # another port, so the browser does send the admin's cookie
    api = await serve(create_app(tasks.router(), tasks.settings, anonymous=False))
    handle = await wait.enqueue()
    await reaches(handle, "running")
    await sign_in(page, api)
    await page.goto(site)

    of_the_task = [f"/tasks/{handle.id}/{part}" for part in ("cancel", "view")]
    for path in "/tasks/wait", *of_the_task, "/ops/queues/default/pause":
        async with page.expect_response(api + path) as answer:
            await page.evaluate(
                "url => void fetch(url, {method: 'POST', mode: 'no-cors', credentials: 'include'})",
                api + path,
            )
        assert (await answer.value).status == 403
    read = "url => fetch(url, {credentials: 'include'}).then(() => 'read', () => 'refused')"
    assert await page.evaluate(read, f"{api}/tasks") == "refused"
    assert [(t.id, t.cancel_requested) for t in (await tasks.list()).items] == [(handle.id, False)]

    await page.evaluate(
        "urls => urls.forEach(src => document.body.appendChild("
        "Object.assign(document.createElement('iframe'), { src })))",
        [f"{api}/ops", f"{api}/tasks/{handle.id}/view"],
    )
    refused = ["chrome-error://chromewebdata/"] * 2
    await eventually(lambda: [frame.url for frame in page.main_frame.child_frames] == refused)
