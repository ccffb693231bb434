"""`longtasks serve`, as a process."""

import contextlib
import hashlib
import re
import select
import socket
import sys
from pathlib import Path

import psutil
import pytest
from azure.core import PipelineClient
from azure.core.exceptions import HttpResponseError
from azure.core.pipeline.transport import RequestsTransport
from azure.core.polling import LROPoller
from azure.core.polling.base_polling import LROBasePolling
from azure.core.rest import HttpRequest

from ..conftest import sqlite_only
from ..support.processes import ADMIN
from ..support.waiting import until
from .support import APP, JSON, problem

pytestmark = sqlite_only
MB = 2**20


def test_by_default_it_prints_a_token_and_a_link_and_serves_only_loopback(launch):
    server = launch.serve(APP, "--workers", 2, admin_token="")
    until(lambda: server.output.count("Application startup complete") == 2)
    (token,), (link,) = (re.findall(rf"{k}: +(\S+)", server.output) for k in ("token", "Dashboard"))
    http, url = server.http, server.http.post("/tasks/double").json()["url"]
    problem(http.get("/ops/workers"), 401)
    fresh = {"Connection": "close"}  # so that either process may answer
    for _ in range(10):
        workers = http.get("/ops/workers", headers=fresh | {"Authorization": f"Bearer {token}"})
        assert len({worker["pid"] for worker in workers.json()["items"]}) == 2
        assert http.get(f"{url}?wait=60", headers=fresh).json()["result"] == 2
    assert http.get(link, follow_redirects=True).status_code == 200
    assert http.get("/ops/stats").status_code == 200  # by the link's cookie
    until(lambda: "GET /ops?token=*** " in server.output)
    assert server.output.count(link.partition("token=")[2]) == 1

    for host in "localhost:1", "[::1]:80", "app.localhost":
        assert http.get(url, headers={"Host": host}).status_code == 200
    for host in "rebound.example", "localhost.example", "127.0.0.1.example", "[":
        assert "--anonymous" in problem(http.get(url, headers={"Host": host}), 403)
    assert "visitor" in problem(http.get(url, headers={"X-Forwarded-For": "203.0.113.9"}), 403)
    assert "/docs" in problem(http.get("/nothing"), 404)
    assert "frame-ancestors 'none'" in http.get("/docs").headers["content-security-policy"]


def test_it_refuses_an_open_address_without_tokens(launch):
    refused = launch.run("serve", APP, "--host", "0.0.0.0", "--port", 0)
    assert refused.returncode and "api_tokens" in refused.stderr and "--anonymous" in refused.stderr


def test_anonymous_beside_tokens_and_cors(launch):
    origin = "https://app.example"
    server = launch.serve(APP, "--anonymous", api_tokens="alice=a", cors_origins=origin)
    http = server.http
    http.headers.update({"Host": "tasks.example"})
    assert "admin-token" not in server.output
    owned = http.post("/tasks/double", headers={"Authorization": "Bearer a"}).json()
    problem(http.get(owned["url"]), 404)
    problem(http.post("/tasks/double", headers={"Authorization": "Bearer typo"}), 401)

    for site, allowed in (origin, True), ("https://other.example", False):
        asking = {
            "Origin": site,
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "authorization,content-type,idempotency-key",
        }
        assert (http.options("/tasks/double", headers=asking).status_code == 200) is allowed
        response = http.post("/tasks/double", headers={"Origin": site})
        assert response.status_code == (202 if allowed else 403)
        assert response.headers.get("access-control-allow-origin") == (site if allowed else None)
        exposed = response.headers["access-control-expose-headers"].split(", ")
        assert {"Location", "Retry-After"} <= set(exposed)


def test_times_are_utc_in_any_zone_and_azures_poller_needs_no_adapter(launch):
    server = launch.serve(APP, env={"TZ": "Asia/Kolkata"})

    def start_at(time):
        return server.http.post("/tasks", json={"name": "hidden", "run_at": time}, headers=ADMIN)

    assert start_at("2027-01-01T09:00+05:30").json()["run_at"] == "2027-01-01T03:30:00Z"
    assert "no offset" in problem(start_at("2027-01-01T09:00"), 422)

    with PipelineClient(server.url, transport=RequestsTransport(use_env_settings=False)) as client:

        def begin(name, **args):
            request = HttpRequest("POST", f"{server.url}/tasks/{name}", json=args)
            first = client.send_request(request, _return_pipeline_response=True)
            poller = LROPoller(client, first, lambda r: r.http_response.json(), LROBasePolling())
            return poller, first.http_response.json()["url"]

        (succeeding, _), (failing, _) = begin("gated"), begin("refuse")
        canceled, url = begin("gated", gate="never")
        server.http.post(f"{url}/cancel")
        Path("open").touch()
        assert (succeeding.result(45)["result"], succeeding.status()) == ("open", "succeeded")
        for poller, status, code in (
            (failing, "failed", "same_airport"),
            (canceled, *["canceled"] * 2),
        ):
            with pytest.raises(HttpResponseError) as raised:
                poller.result(45)
            assert (poller.status(), raised.value.error.code) == (status, code)


def peak_memory(server):
    status = Path(f"/proc/{server.pid}/status").read_text()
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])


def answer_to_a_flood(server, path, headers, start=b""):
    """The status line for a body with no stated length, and how much of it had been sent."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=45) as connection:
        head = {"Host": "localhost", "Transfer-Encoding": "chunked", **ADMIN, **headers}
        lines = [f"POST {path} HTTP/1.1", *(f"{k}: {v}" for k, v in head.items()), "", ""]
        connection.sendall("\r\n".join(lines).encode())
        for sent in range(400):
            if select.select([connection], [], [], 0)[0]:
                break
            piece = (b"" if sent else start) + b"1" * MB
            with contextlib.suppress(ConnectionError):
                connection.sendall(b"%x\r\n%b\r\n" % (len(piece), piece))
        return connection.recv(12).decode(), sent * MB


@pytest.mark.skipif(sys.platform != "linux", reason="It reads and caps memory as Linux does.")
def test_large_files_and_input_past_each_limit_take_little_memory(launch):
    server = launch.serve(APP, max_file_size=64 * MB)
    http = server.http
    http.post("/tasks/copy?wait=60", files={"source": ("warm", bytes(2 * MB))})
    before, process = peak_memory(server), psutil.Process(server.pid)
    process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + 256 * MB,) * 2)

    content = bytes(range(256)) * (64 * MB // 256)
    task = http.post("/tasks/copy?wait=60", files={"source": ("large", content)}).json()
    copied = http.get(f"{task['url']}/result").content
    assert hashlib.sha256(copied).digest() == hashlib.sha256(content).digest()

    form = {"Content-Type": "multipart/form-data; boundary=edge"}
    field = b'--edge\r\nContent-Disposition: form-data; name="source"'
    for path, headers, start, status in (
        ("/tasks/echo", JSON, b"", 413),
        ("/tasks", JSON, b"", 413),
        ("/jobs", JSON, b"", 413),
        ("/tasks/copy", {"Content-Type": "application/x-www-form-urlencoded"}, b"", 413),
        ("/tasks/copy", form, field + b"\r\n\r\n", 413),
        ("/tasks/copy", form, field + b'; filename="a"\r\n\r\n', 413),
        ("/tasks/copy", form, field, 400),
    ):
        line, sent = answer_to_a_flood(server, path, headers, start)
        assert (line, sent < 399 * MB) == (f"HTTP/1.1 {status}", True), (path, start)
    many = [("sources", ("a", bytes(MB // 2)))] * 101
    assert "Too many files" in problem(http.post("/tasks/digests", files=many), 400)
    wide = "[" + "0," * (MB // 2) + "0]"
    assert "max_args_size" in problem(http.post("/tasks/echo", content=wide, headers=JSON), 413)
    assert peak_memory(server) - before < 40 * MB
    # Within the limit, but with an error to report every few bytes.
    for args, words in (
        ({"tour": {"trips": [{}] * 300_000}}, "tour.trips.0.origin: required"),
        ({f"{n:x}": 0 for n in range(100_000)}, "0: unknown name"),
    ):
        assert words in problem(http.post("/tasks/count_trips", json=args), 422)
    assert http.post("/tasks/double?wait=60").json()["result"] == 2
