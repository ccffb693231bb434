"""A PostgreSQL URL connects as with `psql`, and none of its demands is weakened."""

import asyncio
import contextlib
import shutil
import socket
import subprocess

import psycopg
import pytest

from longtasks import ConfigError, LongTasks

from ...conftest import missing
from ...support import postgres


@pytest.fixture(autouse=True)
def _no_certificates_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture(scope="module")
def plain():
    """A server with no TLS."""
    if not (postgres.binaries() and shutil.which("openssl")):
        missing("TLS is skipped: install PostgreSQL's server and openssl.")
    with postgres.Cluster() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def secure(plain):
    """A server that demands TLS. It has signed its own certificate, for `localhost` alone."""
    with postgres.Cluster() as cluster:
        cluster.stop()
        data = cluster.folder / "data"
        command = (
            f"openssl req -x509 -newkey rsa:2048 -nodes -keyout {data}/server.key "
            f"-out {data}/server.crt -subj /CN=localhost -addext subjectAltName=DNS:localhost"
        )
        subprocess.run(
            command.split(), check=True, capture_output=True, **postgres.as_unprivileged()
        )
        (data / "postgresql.auto.conf").write_text("ssl = on\n")
        (data / "pg_hba.conf").write_text("hostssl all all 127.0.0.1/32 trust\n")
        cluster.start()
        cluster.certificate = str(data / "server.crt")
        cluster.named_url = cluster.url.replace("127.0.0.1", "localhost")
        yield cluster


async def use(url):
    tasks = LongTasks(database_url=url)
    with contextlib.closing(tasks._service):
        assert (await tasks.list()).items == []


@pytest.mark.parametrize(
    ("query", "variables", "named"),
    [
        ("channel_binding=require", {}, "channel_binding"),
        ("channel_binding=require&sslmode=disable", {}, "channel_binding"),
        ("channel_binding=required", {}, "channel_binding"),
        ("ssl=disable&sslmode=require", {}, "sslmode=require"),
        ("sslrootcert=system", {}, "sslrootcert=system"),
        ("gssencmode=require", {}, "gssencmode"),
        ("require_auth=scram-sha-256", {}, "require_auth.*cannot enforce"),
        ("sslmode=verify-full&sslrootcert=absent.pem", {}, "sslrootcert='absent.pem'"),
        ("service=strict", {"PGSERVICEFILE": "services"}, "channel_binding"),
        ("", {"PGCHANNELBINDING": "require"}, "channel_binding"),
        ("", {"PGGSSENCMODE": "require"}, "PGGSSENCMODE"),
        ("", {"PGREQUIREAUTH": "scram-sha-256"}, "PGREQUIREAUTH"),
        ("", {"PGREQUIRESSL": "1"}, "requiressl"),
        ("", {"PGSSLMODE": "require"}, "sslmode=require"),
    ],
)
async def test_a_demand_that_is_not_met_is_named(
    plain, monkeypatch, tmp_path, query, variables, named
):
    (tmp_path / "services").write_text("[strict]\nchannel_binding=require\n")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(ConfigError, match=named):
        await use(f"{plain.url}?{query}")


@pytest.mark.parametrize(
    "query",
    [
        "ssl=true&sslmode=verify-full",
        "sslmode=require&channel_binding=require",
        "sslrootcert=system",
    ],
)
async def test_the_certificate_and_the_host_are_verified(secure, monkeypatch, query):
    with pytest.raises(ConfigError, match="certificate verify failed"):
        await use(f"{secure.named_url}?{query}")
    monkeypatch.setenv("SSL_CERT_FILE", secure.certificate)  # now the system trusts it
    await use(f"{secure.named_url}?{query}")
    with pytest.raises(ConfigError, match="mismatch"):
        await use(f"{secure.url}?{query}")


async def test_a_private_authority_and_plain_encryption_connect(secure, monkeypatch):
    await use(f"{secure.named_url}?channel_binding=require&sslrootcert={secure.certificate}")
    await use(f"{secure.url}?sslmode=require")
    await use(f"{secure.url}?ssl=true")
    monkeypatch.setenv("PGSSLMODE", "verify-full")
    await use(f"{secure.url}?sslmode=require")  # the URL wins, as with psql
    with pytest.raises(ConfigError, match="verify-full"):
        await use(f"{secure.url}?ssl=true")


@pytest.mark.parametrize(
    "query",
    ["keepalives=1&keepalives_idle=30", "sslsni=1", "ssl=false", "prepared_statement_cache_size=0"],
)
async def test_other_drivers_tuning_is_accepted(plain, query):
    await use(f"{plain.url}?{query}")


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://postgres@127.0.0.1:{0},127.0.0.1:{1},127.0.0.1:{2}/postgres?",
        "postgresql://postgres@/postgres?host=127.0.0.1:{1}&host=127.0.0.1:{2}&host=127.0.0.1:{0}&",
        "postgresql+asyncpg:///postgres?user=postgres&host=127.0.0.1,127.0.0.1&port={0},{2}&",
    ],
)
async def test_each_host_is_tried_in_its_own_time(plain, own_cluster, form):
    with psycopg.connect(own_cluster.url, autocommit=True) as connection:
        connection.execute("ALTER DATABASE postgres SET default_transaction_read_only = on")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = form.format(silent.getsockname()[1], own_cluster.port, plain.port)
        await use(f"{url}target_session_attrs=read-write&connect_timeout=2")


async def test_a_host_in_the_query_replaces_only_the_host(plain, monkeypatch):
    monkeypatch.setenv("PGPORT", str(postgres.free_port()))
    await use(f"postgresql://postgres@[::1]:{plain.port}/postgres?host=127.0.0.1")


async def test_connect_timeout_outlasts_a_server_that_wakes_slowly(plain):
    awake, relays = asyncio.Event(), []

    async def pipe(source, sink):
        with contextlib.closing(sink), contextlib.suppress(OSError):
            while data := await source.read(65536):
                sink.write(data)

    async def relay(reader, writer):
        relays.append(asyncio.current_task())
        await awake.wait()
        answers, requests = await asyncio.open_connection("127.0.0.1", plain.port)
        await asyncio.gather(pipe(reader, requests), pipe(answers, writer))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        asyncio.get_running_loop().call_later(4, awake.set)
        port = server.sockets[0].getsockname()[1]
        await use(f"postgresql://postgres@127.0.0.1:{port}/postgres?connect_timeout=30")
        await asyncio.gather(*relays)


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
async def test_a_database_that_is_not_utf_8_is_refused_at_start_up(plain, encoding):
    with psycopg.connect(plain.url, autocommit=True) as connection:
        connection.execute(
            f"CREATE DATABASE {encoding} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0"
        )
    with pytest.raises(ConfigError, match=f"{encoding}.*UTF8"):
        async with LongTasks(database_url=f"{plain.url.rpartition('/')[0]}/{encoding.lower()}"):
            pass
