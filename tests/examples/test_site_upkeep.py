import runpy
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import httpx

from longtasks.testing import isolated

from ..conftest import sqlite_only
from ..support.processes import ADMIN, ROOT
from ..support.waiting import until

EXAMPLE = ROOT / "examples/site_upkeep"


async def test_the_jobs_in_the_file(database_url, capsys):
    shutil.copy(EXAMPLE / "longtasks.toml", ".")
    forum = runpy.run_path(str(EXAMPLE / "forum.py"))
    tasks, database = forum["tasks"], forum["database"]
    with database() as db:
        db.execute("INSERT INTO posts VALUES (1, '2020-01-01'), (0, '2020-01-01'), (1, date())")
        db.execute("INSERT INTO outbox VALUES (1, 'Welcome')")

    with isolated(tasks, database_url=database_url) as kit:
        kit.advance("7m")
        assert Path("sent/1.eml").read_text() == "Welcome"
        assert capsys.readouterr().out.splitlines() == ["emails started", "emails succeeded"]
        kit.advance("55m")
        jobs = {job.name: job for job in (await tasks.jobs.list()).items}
        assert jobs["site_statistics"].recent == ["succeeded"] * 4
        assert jobs["backup"].recent == ["failed"] * 3
        assert "There is no folder backups" in jobs["backup"].paused_reason

        Path("backups").mkdir()
        await tasks.jobs.resume("backup")
        kit.advance("15m")
    with closing(sqlite3.connect("backups/forum.db")) as copy:
        assert copy.execute("SELECT count(*) FROM posts").fetchall() == [(2,)]
        assert copy.execute("SELECT * FROM statistics").fetchall() == [("posts", 1)]


@sqlite_only
def test_no_page_view_is_lost_at_shutdown_under_several_workers(launch):
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True)
    server = launch.uvicorn("forum:app", "--workers", 2, run_jobs=False)
    until(lambda: server.output.count("Application startup complete") == 2)
    assert len(server.http.get("/jobs", headers=ADMIN).json()["items"]) == 4
    # A new connection each time, so that the views are spread over the workers.
    with httpx.Client(headers={"Connection": "close"}, trust_env=False, timeout=45) as client:
        for _ in range(60):
            client.get(f"{server.url}/pages/home").raise_for_status()
    server.terminate()
    with closing(sqlite3.connect("forum.db")) as db:
        assert db.execute("SELECT * FROM views").fetchall() == [("home", 60)]
