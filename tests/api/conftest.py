import pytest

from ..conftest import serving
from ..support.processes import ADMIN_TOKEN
from . import app, support


@pytest.fixture
def declare():
    return app.declare


@pytest.fixture
def make_tasks(make_tasks, declare):
    """With the task types of `app`."""
    return lambda **settings: declare(make_tasks(**settings))


@pytest.fixture
async def client(tasks):
    """Of an open router: anyone is a client, and `admin_token` makes an admin."""
    async with serving(tasks) as client:
        yield client


@pytest.fixture
async def owned(tasks):
    """Of a router with `user` and `admin`."""
    async with serving(tasks, user=support.user, admin=support.admin) as client:
        yield client


@pytest.fixture
async def as_admin(client):
    client.headers["Authorization"] = f"Bearer {ADMIN_TOKEN}"
    return client
