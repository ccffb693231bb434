"""`user`, `admin` and `expose` behave as the dependencies of any route do."""

import asyncio
import contextlib
import uuid
from types import SimpleNamespace
from typing import Annotated

import pytest
from fastapi import (
    BackgroundTasks,
    Body,
    Cookie,
    Depends,
    FastAPI,
    Form,
    Header,
    HTTPException,
    Request,
    Response,
    Security,
)
from fastapi.responses import PlainTextResponse
from fastapi.security import SecurityScopes

from longtasks import ConfigError, File, argument

from ..conftest import serving, sqlite_only
from ..support.processes import ADMIN
from ..support.waiting import eventually
from .support import ALICE, BOB, listening, problem, start, transaction, user

pytestmark = sqlite_only


@contextlib.asynccontextmanager
async def hosting(tasks, app=None, *, dependencies=(), **router):
    """On a real socket, since only a server passes the lifespan's state to requests."""
    app = app or FastAPI()
    app.include_router(tasks.router(**router), dependencies=dependencies)
    async with listening(app) as client:
        yield client


def only_root(name):
    if name != "root":
        raise HTTPException(403, "Not root.")
    return True


@pytest.mark.parametrize("who", ["alice", "root"])
async def test_a_shared_dependency_runs_once_with_its_background_tasks(tasks, who):
    heard = []

    def account(background: BackgroundTasks):
        heard.append("opened")
        background.add_task(heard.append, "background")
        yield SimpleNamespace(id=who)
        heard.append("closed")

    Account = Annotated[SimpleNamespace, Depends(account)]

    def staff(account: Account):
        return only_root(account.id)

    def paid(account: Account):
        return True

    @tasks.task(expose=Depends(paid))
    async def checked() -> None: ...

    app = FastAPI(dependencies=[Depends(account)])
    async with serving(tasks, app, user=Account, admin=staff) as client:
        for wait in 0, 60:
            task = await start(client, "checked", wait=wait)
            assert ("args" in task) == (who == "root")
            assert (await tasks.handle(task["id"]).get()).owner == who
        for part in "", "/events", "/view":
            assert (await client.get(task["url"] + part)).status_code == 200
    assert heard == ["opened", "background", "closed"] * 5


async def test_a_routers_own_dependency_still_refuses_when_a_later_one_raises(tasks):
    def gate(x_key: str = Header()):
        if x_key != "right":
            raise HTTPException(403, "Wrong key.")

    def staff(name=Depends(user)):
        return only_root(name)

    app = FastAPI()
    router = tasks.router(user=user, admin=staff)
    app.include_router(router, prefix="/open")
    app.include_router(router, prefix="/gated", dependencies=[Depends(gate)])
    async with listening(app) as client:
        for who in ALICE, ADMIN:
            for key, status in (None, 422), ("wrong", 403), ("right", 202):
                headers = who | ({"X-Key": key} if key else {})
                response = await client.post("/gated/tasks/double", headers=headers)
                assert response.status_code == status
            assert (await client.post("/open/tasks/double", headers=who)).status_code == 202
        assert (await client.get("/gated/ops/stats", headers=ADMIN)).status_code == 422
        assert len((await tasks.list()).items) == 4


@pytest.mark.parametrize("scope", ["request", "function"])
async def test_a_refusal_is_thrown_into_a_dependency_that_yields(tasks, scope):
    ends = []

    async def session():
        try:
            yield
        except Exception:
            ends.append("rollback")
            raise
        ends.append("commit")

    def charge(free: bool = False, _=Depends(session, scope=scope)):
        if free:
            raise HTTPException(402)
        return True

    @tasks.task(expose=Depends(charge))
    async def checked(n: int) -> None: ...

    async with serving(tasks) as client:
        problem(await client.post("/tasks/checked?wait=60", json={"n": "x"}), 422)
        problem(await client.post("/tasks/checked?wait=60&free=1", json={"n": 1}), 402)
        await start(client, "checked", {"n": 1}, wait=60)
    assert ends == ["rollback", "rollback", "commit"]


async def test_a_routers_dependency_is_served_alike_with_no_user_and_no_admin(tasks):
    heard = []

    async def session(response: Response, background: BackgroundTasks, refuse: bool = False):
        if refuse:
            raise HTTPException(418, "No tea.")
        response.set_cookie("visit", "1")
        background.add_task(heard.append, "background")
        with transaction(heard):
            yield

    @tasks.task(expose=True)
    async def nothing() -> None: ...

    async def outcome(method, url, **options):
        heard.clear()
        response = await client.request(method, url, **options)
        await eventually(lambda: {"committed", "rolled back"} & set(heard))
        return response.status_code, response.cookies.get("visit"), heard

    async with hosting(tasks, dependencies=[Depends(session)]) as client:
        url = (await client.post("/tasks/nothing?wait=30")).json()["url"]
        served = ["background", "committed"]
        assert await outcome("POST", "/tasks/nothing") == (202, "1", served)
        for path in "", "?wait=1", "/result", "/events":
            assert await outcome("GET", url + path) == (200, "1", served)
        assert await outcome("POST", "/tasks/nothing", json=[]) == (422, "1", ["rolled back"])
        assert await outcome("GET", "/ops/stats") == (401, "1", ["rolled back"])
        refused = await client.get(f"{url}?refuse=1")
        assert refused.headers["content-type"] == "application/problem+json"
        assert (refused.status_code, refused.json()["detail"]) == (418, "No tea.")


async def test_with_nothing_yielded_headers_are_kept_and_a_refusal_runs_no_background_task(tasks):
    heard = []

    async def owner(response: Response, background: BackgroundTasks, note: str = ""):
        response.set_cookie("visit", "1")
        if note:
            background.add_task(heard.append, note)
        return "alice"

    async with hosting(tasks, user=owner) as client:
        for query in "", "?note=refused":
            refused = await client.post(f"/tasks/double{query}", json=[])
            missing = await client.get(f"/tasks/{'0' * 32}{query}")
            assert (refused.status_code, refused.cookies["visit"]) == (422, "1")
            assert (missing.status_code, missing.cookies["visit"]) == (404, "1")
            assert missing.headers["cache-control"] == "no-store"
        for query in "", "?note=served":
            started = await client.post(f"/tasks/double{query}")
            assert (started.status_code, started.cookies["visit"]) == (202, "1")
        assert await eventually(lambda: heard) == ["served"]


async def test_a_dependency_that_raises_still_clears_its_cookie(tasks):
    def session(response: Response):
        response.delete_cookie("session")

    def owner(_=Depends(session)):
        raise HTTPException(401, "Sign in again.")

    async with hosting(tasks, user=owner) as client:
        for headers, status in ({}, 401), (ADMIN, 202):
            response = await client.post("/tasks/double", headers=headers)
            assert response.status_code == status
            assert response.headers["set-cookie"].startswith('session=""')


@pytest.mark.parametrize("raising", ["user", "check"])
async def test_a_session_is_opened_once_even_if_a_dependency_raises(tasks, raising):
    heard = []

    async def session(background: BackgroundTasks):
        heard.append("opened")
        background.add_task(heard.append, "background")
        with transaction(heard):
            yield

    def dependency(role):
        def ask(_=Depends(session)):
            if role == raising:
                raise HTTPException(402)
            return "alice"

        return ask

    def staff(x_staff: bool = Header(False), _=Depends(session)):
        return x_staff

    @tasks.task(expose=Depends(dependency("check")))
    async def checked() -> None: ...

    async with serving(tasks, user=dependency("user"), admin=staff) as client:
        problem(await client.post("/tasks/checked"), 402)
        assert heard == ["opened", "rolled back"]
        await start(client, "double", headers={"X-Staff": "1"})
        assert heard[2:] == ["opened", "background", "committed"]


@pytest.mark.parametrize("source", [Form, lambda default: Body(default, embed=True)])
async def test_user_may_take_parameters_from_the_body(tasks, source):
    def owner(token: str = source("right")):
        return token == "right" and "alice"

    @tasks.task(expose=True)
    async def signed(token: str, source: File | None = None) -> None: ...

    async with serving(tasks, user=owner) as client:
        for token, status in ("right", 202), ("wrong", 401):
            form = {"data": {"token": token}, "files": {"source": b"a"}}
            for body in form, {"json": {"token": token}}:
                assert (await client.post("/tasks/signed", **body)).status_code == status
        broken = {"content": b"{", "headers": {"Content-Type": "application/json"}}
        problem(await client.post("/tasks/signed", **broken), 422)


@pytest.mark.parametrize("path, body", [("/tasks/double?wait=1", {}), ("/tasks/double", [])])
async def test_an_error_after_the_yield_is_the_only_answer(tasks, path, body):
    async def owner():
        try:
            yield "alice"
        finally:
            raise HTTPException(409, "The commit failed.")

    async with serving(tasks, user=owner) as client:  # which raises at a second answer
        assert (await client.post(path, json=body)).status_code == 409


async def test_each_reader_of_a_bad_body_is_answered(make_tasks):
    tasks = make_tasks(max_args_size=1000)

    async def signed(request: Request):
        return await request.body() and "alice"

    def small(n=argument("n")):
        return n < 10

    @tasks.task(expose=Depends(small))
    async def counted(n: int, source: File | None = None) -> None: ...

    async with hosting(tasks, user=signed) as client:
        problem(await client.post("/tasks/counted", json={"n": "x" * 2000}), 413)
        broken = {"content": b"x", "headers": {"Content-Type": "multipart/form-data; boundary=a"}}
        problem(await client.post("/tasks/counted", **broken), 400)


async def test_accepted_explains_a_body_that_the_route_used_up(tasks):
    async def signed(request: Request):
        return await request.body() == b"a=1" and "alice"

    @tasks.task
    async def book() -> None: ...

    app = FastAPI()

    @app.post("/trips")
    async def trips(request: Request, keep: bool):
        if keep:
            await request.body()
        await request.form()
        return tasks.accepted(request, await book.options(owner="alice").enqueue())

    async with serving(tasks, app=app, user=signed) as client:
        assert (await client.post("/trips?keep=1", data={"a": 1})).status_code == 202
        with pytest.raises(ConfigError, match="Begin the route with"):
            await client.post("/trips?keep=0", data={"a": 1})


async def test_accepted_lets_user_read_the_body_again(tasks):
    async def signed(request: Request):
        return await request.body() == b"signature" and "alice"

    @tasks.task
    async def book() -> None: ...

    app = FastAPI()

    @app.post("/trips")
    async def trips(request: Request, name=Depends(signed)):
        return tasks.accepted(request, await book.options(owner=name).enqueue())

    async with serving(tasks, app, user=signed) as client:
        assert (await client.post("/trips", content=b"signature")).status_code == 202


async def test_accepted_opens_no_session_beside_the_routes_own(tasks):
    heard = []

    async def session():
        heard.append("opened")
        yield
        heard.append("closed")

    def owner(_=Depends(session)):
        return "alice"

    def staff(_=Depends(session)):
        return False

    @tasks.task
    async def book() -> None: ...

    app = FastAPI()

    @app.post("/trips")
    async def trips(request: Request, background: BackgroundTasks, name=Depends(owner)):
        if "mail" in request.query_params:
            background.add_task(heard.append, "mailed")
        return tasks.accepted(request, await book.options(owner=name).enqueue())

    async with serving(tasks, app, user=owner, admin=staff) as client:
        assert (await client.post("/trips?wait=60")).json()["status"] == "succeeded"
        assert heard == ["opened", "closed"] * 2
        assert (await client.post("/trips?mail=1")).status_code == 202
        assert heard[-2:] == ["mailed", "closed"]
        refused = (await client.post("/trips?wait=99")).json()
        assert f"follow it at /tasks/{(await tasks.list()).items[0].id}" in refused["detail"]


@pytest.mark.parametrize("router", [{}, {"user": user}])
async def test_the_routers_max_body_size_holds(tasks, router):
    async def in_pieces():
        yield b'{"n": 1'
        yield b" " * 50 + b"}"

    app, headers = FastAPI(), ALICE | {"Content-Type": "application/json"}
    app.include_router(tasks.router(**router), max_body_size=50)
    async with listening(app) as client:
        for body in b'{"n": 1}'.ljust(51), in_pieces():
            response = await client.post("/tasks/double", content=body, headers=headers)
            assert response.status_code == 413
        assert not (await tasks.list()).items
        await start(client, "double", {"n": 1}, headers=ALICE)


async def test_nothing_stays_open_for_a_long_poll_an_upload_or_a_slow_body(tasks):
    pool = []

    async def session():
        pool.append("taken")
        yield
        pool.append("returned")

    async def owner(_=Depends(session)):
        return "alice"

    async def slowly(first, rest):
        yield first
        await go_on.wait()
        yield rest

    go_on = asyncio.Event()
    form = {"Content-Type": "multipart/form-data; boundary=b"}
    head = b'--b\r\nContent-Disposition: form-data; name="source"; filename="a"\r\n\r\n'
    async with hosting(tasks, user=owner) as client:
        url = (await start(client, "gated"))["url"]
        json = {"Content-Type": "application/json"}
        held = asyncio.gather(
            client.post("/tasks/double", content=slowly(b"{", b"}"), headers=json),
            client.get(f"{url}?wait=60"),
            client.post("/tasks/gated?wait=60"),
            client.post("/tasks/same_file", content=slowly(head, b"a\r\n--b--\r\n"), headers=form),
        )
        await eventually(lambda: len(tasks._runtime.client_waits) == 2 and len(pool) == 8)
        assert pool.count("returned") == 4
        go_on.set()
        open("open", "w").close()
        assert [response.status_code for response in await held] == [202, 200, 202, 202]


async def test_the_hosts_handler_gets_its_own_exceptions_and_not_ours(tasks):
    def signed_in(name=Depends(user)):
        if not name:
            raise HTTPException(401)
        return name

    app = FastAPI()
    for key in 401, 404:
        app.add_exception_handler(key, lambda *_: PlainTextResponse("the host's", 418))
    async with serving(tasks, app, user=signed_in) as client:
        assert (await client.post("/tasks/double")).text == "the host's"
        problem(await client.post("/tasks/nothing", headers=ALICE), 404)
        problem(await client.get("/ops/stats"), 401)
        task = await start(client, "double", wait=60, headers=ADMIN)
        link = (await client.post(f"{task['url']}/link", headers=ADMIN)).json()["result"]
        assert (await client.get(link)).json() == 2


def test_a_parameter_that_our_paths_would_fill_is_refused_at_start_up(tasks):
    def account(name: str): ...

    with pytest.raises(ConfigError, match="alias='name'"):
        tasks.router(user=lambda account=Depends(account): account)


@pytest.mark.parametrize("with_user", [False, True])
async def test_any_of_them_may_read_the_body_first(tasks, with_user):
    sizes = []

    async def audit(request: Request):
        sizes.append(len(await request.body()))
        return True

    async def nobody(request: Request):
        await request.body()
        raise HTTPException(401)

    async def staff(request: Request):
        return bool(await request.body())

    router = {"user": nobody, "admin": staff} if with_user else {}
    async with hosting(tasks, dependencies=[Depends(audit)], **router) as client:
        assert (await start(client, "double", {"n": 4}, wait=60))["result"] == 8
        response = await client.post("/tasks/same_file?wait=60", files={"source": ("a", b"abc")})
        assert response.json()["result"]["size"] == 3
    assert len(sizes) == 2 and all(sizes)


async def test_scopes_reach_the_dependency(tasks):
    def granted(needed: SecurityScopes, x_scopes: str = Header("")):
        return set(needed.scopes) <= set(x_scopes.split()) and "alice"

    router = {"user": Security(granted, scopes=["run"]), "admin": Security(granted, scopes=["all"])}
    async with serving(tasks, **router) as client:
        problem(await client.post("/tasks/double"), 401)
        assert "args" not in await start(client, "double", headers={"X-Scopes": "run"})
        assert "args" in await start(client, "double", headers={"X-Scopes": "all"})


async def test_user_and_tasks_share_the_apps_lifespan_dependencies(tasks):
    life = []

    async def pool():
        life.append("opened")
        yield str(uuid.uuid4())
        life.append("closed")

    def connection(pool=Depends(pool, scope="lifespan")):
        return pool

    @tasks.task(expose=True)
    def uses(value=Depends(connection)) -> str:
        return value

    async with hosting(tasks, user=connection) as client:
        task = await start(client, "uses", wait=60)
        assert task["result"] == (await tasks.handle(task["id"]).get()).owner
    assert life == ["opened", "closed"]


async def test_accepted_admits_a_caller_whose_id_is_new(tasks, caplog):
    def visitor(response: Response, visitor: str | None = Cookie(None)):
        if not visitor:
            response.set_cookie("visitor", visitor := uuid.uuid4().hex)
        return visitor

    @tasks.task
    async def book() -> None: ...

    app = FastAPI()

    @app.post("/trips")
    async def trips(request: Request, response: Response, keep: bool, owner=Depends(visitor)):
        answer = tasks.accepted(request, await book.options(owner=owner).enqueue())
        answer.headers.raw.extend(response.headers.raw if keep else [])
        return answer

    @app.get("/trips/{id}")
    async def trip(request: Request, id: str):
        return tasks.accepted(request, tasks.handle(id))

    async with serving(tasks, app, user=visitor) as client:
        assert (await client.post("/trips?keep=0")).status_code == 202
        assert not client.cookies and "response.headers.raw" in caplog.text
        task = (await client.post("/trips?keep=1")).json()
        assert (await client.get(task["url"])).status_code == 200
        client.cookies.clear()
        problem(await client.get(f"/trips/{task['id']}", headers=BOB), 404)


def test_under_serve_a_check_that_crashes_gives_a_problem_that_the_page_can_read(launch):
    (launch.folder / "faulty.py").write_text(
        "from fastapi import Depends\nfrom longtasks import LongTasks\ntasks = LongTasks()\n"
        "@tasks.task(expose=Depends(lambda: {}['private']))\ndef checked(): ...\n"
    )
    origin = "https://app.example"
    server = launch.serve("faulty:tasks", cors_origins=origin)
    response = server.http.post("/tasks/checked", headers={"Origin": origin, "Connection": "close"})
    assert "private" not in problem(response, 500)
    assert response.headers["access-control-allow-origin"] == origin
    api = server.http.get("/openapi.json").json()
    assert api["components"]["securitySchemes"]["token"]["scheme"] == "bearer"
    assert {"token": []} in api["security"]
    server.terminate()
    assert "KeyError: 'private'" in server.output
