import configparser
import re
import shutil
from datetime import datetime
from pathlib import Path

from dateutil.relativedelta import relativedelta

from ..conftest import sqlite_only
from ..support.processes import ADMIN, ROOT


@sqlite_only
def test_two_ticks_at_once_send_each_invoice_once(launch):
    shutil.copytree(ROOT / "examples/driven_from_outside", ".", dirs_exist_ok=True)
    server = launch.uvicorn("members:app", tick_token="tick")
    for member in 7, 8, 7:
        server.http.put(f"/members/{member}").raise_for_status()

    unit = configparser.ConfigParser()
    unit.read("longtasks-tick.service")
    arguments = unit["Service"]["ExecStart"].split()[1:]
    settings = {"tick_url": server.url, "tick_token": "tick", "admin_token": ""}
    ticks = [launch.python("-m", "longtasks", *arguments, **settings) for _ in range(2)]
    assert [tick.wait() for tick in ticks] == [0, 0]
    assert sum(int(re.findall(r"started: (\d+)", tick.output)[0]) for tick in ticks) == 2
    assert sorted(path.read_text()[:8] for path in Path().glob("invoice-*")) == [
        "Member 7",
        "Member 8",
    ]

    server.http.put("/members/7").raise_for_status()
    job = server.http.get("/jobs/invoice-7", headers=ADMIN).json()
    success, due = (datetime.fromisoformat(job[key]) for key in ("last_success_at", "next_run_at"))
    assert abs((success + relativedelta(years=1, days=1) - due).total_seconds()) < 0.001
