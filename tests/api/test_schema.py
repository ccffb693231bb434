"""Generated requests get no 500, and no answer that departs from the OpenAPI document."""

import os
import re

import pytest

from ..conftest import sqlite_only
from ..support.processes import ADMIN, ADMIN_TOKEN
from .support import APP

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)
EXAMPLES = os.environ.get("TEST_SCHEMA_EXAMPLES", "3")


@sqlite_only
@pytest.mark.timeout(0 if "TEST_SCHEMA_EXAMPLES" in os.environ else 300)
def test_schemathesis_finds_nothing_as_a_client_or_as_an_admin(launch):
    server = launch.serve(APP, "--no-access-log", api_tokens="alice=token-of-alice")
    alice = {"Authorization": "Bearer token-of-alice"}
    ids = [
        server.http.post(f"/tasks/{name}?wait=60", headers=alice).json()["id"]
        for name in ("double", "crash")
    ]
    (launch.folder / "open").touch()
    job = {"name": "nightly", "task": "hidden", "every": "1d"}
    assert server.http.post("/jobs", json=job, headers=ADMIN).status_code == 201
    runs = []
    for token, id, paths in zip(
        ("token-of-alice", ADMIN_TOKEN), ids, ("^/tasks", "^/"), strict=True
    ):
        config = launch.folder / f"{id}.toml"
        # A real id or name reaches past the 404; `wait` would only make the run slow.
        config.write_text(
            f'[parameters]\n"path.id" = "{id}"\n"path.name" = "nightly"\n"query.wait" = 0\n'
        )
        runs.append(
            launch.python(
                *("-c", "from schemathesis.cli import schemathesis; schemathesis()"),
                *("--config-file", config, "run", f"{server.url}/openapi.json"),
                *("--header", f"Authorization: Bearer {token}", "--include-path-regex", paths),
                *("--checks", CHECKS, "--phases", "fuzzing", "--max-examples", EXAMPLES),
                *("--seed", 1, "--generation-database", "none", "--suppress-health-check", "all"),
                *("--exclude-method", "DELETE", "--max-redirects", 0),
                env={"NO_PROXY": "*"},
            )
        )
    for run in runs:
        assert run.wait(None) == 0, run.output
        assert int(re.search(r"Tested: (\d+)", run.output)[1]) > 20
    assert "Exception in ASGI application" not in server.output
