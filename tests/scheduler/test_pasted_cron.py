"""Cron lines from other schedulers are read rightly, or the message says what to write."""

import pytest

from longtasks import InvalidInput, LongTasks

FRIDAY = "2027-01-01T00:00Z"


@pytest.mark.parametrize(
    ("line", "form", "expected"),
    [
        ("0 9 * * MON-SUN", "%a", "Fri Sat Sun Mon Tue Wed Thu"),
        ("0 9 * * sat-sun", "%a", "Sat Sun Sat"),
        ("0 9 * * FRI-MON", "%a", "Fri Sat Sun Mon Fri"),
        ("0 9 * * 6-0,WED", "%a", "Sat Sun Wed Sat"),
        ("0 9 * * 7-2", "%a", "Sun Mon Tue Sun"),
        ("0 9 * * FRI-TUE/2", "%a", "Fri Sun Tue Fri"),
        ("0 9 ? * MON", "%d", "04 11"),
        ("0 9 15 * ?", "%b%d", "Jan15 Feb15"),
        ("0 9 1 NOV-FEB *", "%b", "Jan Feb Nov Dec Jan"),
        ("30 22-02 * * *", "%H", "00 01 02 22 23 00"),
    ],
)
async def test_a_line_fires_when_its_writer_meant(line, form, expected):
    times = await LongTasks().jobs.preview(cron=line, after=FRIDAY, count=len(expected.split()))
    assert " ".join(time.strftime(form) for time in times) == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 9 15W * *", "bad day, '15W'.*Write 15, or LW"),
        ("H 9 * * *", "bad minute, 'H'.*Write a number"),
        ("0 H(1-5) * * *", r"bad hour, 'H\(1-5\)'.*Write a number"),
        ("? 9 * * *", r"bad minute, '\?'.*0 to 59"),
        ("0 9 * * MON,FRIDAY", "bad weekday, 'FRIDAY'.*SUN to SAT"),
        ("0 9 28-3 * *", "bad day, '28-3'.*rising range"),
        ("*/30 * * * * *", "every='30s'"),
        ("0 9 * * * /usr/bin/backup", "a command"),
        ("CRON_TZ=Asia/Tokyo 0 9 * * *", r"timezone='Asia/Tokyo' and cron='0 9 \* \* \*'"),
        ("TZ=UTC @daily", "timezone='UTC'"),
        ("@every 5m", "every='5m'"),
    ],
)
async def test_a_refusal_names_the_piece_and_what_to_write(line, message):
    with pytest.raises(InvalidInput, match=message):
        await LongTasks().jobs.preview(cron=line)


async def test_a_saved_line_is_kept_as_written(tasks):
    @tasks.task
    async def work() -> None: ...

    job = await tasks.jobs.save("weekend", task="work", cron="0 9 ? * SAT-SUN")
    assert job.cron == "0 9 ? * SAT-SUN" and "Saturday" in job.schedule
    assert job.next_run_at.weekday() >= 5
