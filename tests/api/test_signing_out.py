"""The dashboard's sessions end on the server, not only in one browser."""

from ..conftest import serving
from ..support.processes import ADMIN
from .support import BOSS, admin, count, problem


async def sign_in(client, headers):
    """The link, and a copy of the cookie that it sets."""
    link = (await client.post("/ops/link", headers=headers)).json()["url"]
    return link, {"Cookie": (await client.get(link)).headers["set-cookie"].partition(";")[0]}


async def test_signing_out_ends_the_link_and_a_copied_cookie_in_every_process(make_tasks):
    async with serving(make_tasks()) as one, serving(make_tasks()) as other:
        _, unrelated = await sign_in(other, ADMIN)
        other.cookies.clear()
        _, replaced = await sign_in(one, ADMIN)
        link, copy = await sign_in(one, ADMIN)
        assert (await other.get("/ops/stats", headers=copy)).status_code == 200
        assert (await one.post("/ops/sign-out")).status_code == 204
        for client in one, other:
            problem(await client.get("/ops/stats", headers=copy), 401)
            problem(await client.get("/ops/stats", headers=replaced), 401)
            problem(await client.get(link), 401)
            assert (await client.get("/ops/stats", headers=unrelated)).status_code == 200


async def test_a_session_opened_through_admin_lasts_an_hour(tasks, engine):
    async with serving(tasks, admin=admin) as client:
        _, by_token = await sign_in(client, ADMIN)
        client.cookies.clear()
        _, by_check = await sign_in(client, BOSS)
        client.cookies.clear()
        for tasks._service.store.skew, statuses in (3500, [200, 200]), (3601, [200, 401]):
            answers = [await client.get("/ops/stats", headers=h) for h in (by_token, by_check)]
            assert [answer.status_code for answer in answers] == statuses
        await sign_in(client, BOSS)
        assert count(engine, "sessions") == 2  # the expired one is gone
