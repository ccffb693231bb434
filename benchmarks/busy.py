"""An application whose tasks compute, with a bare route beside the router.

Run as a program, it prints the rate of the same work with no longtasks running.
"""

import asyncio
import csv
import io
import os
import sys
import threading
import time
from datetime import date
from decimal import Decimal

import jinja2
from fastapi import FastAPI
from pydantic import BaseModel

from longtasks import Context, LongTasks

tasks = LongTasks()
done = []  # a count of pieces for each task, so that no two threads share one
stopped = {}  # when each task's code ended


class Expense(BaseModel):
    day: date
    description: str
    amount: Decimal


ROWS = [[f"2027-01-{n % 28 + 1:02}", f"Expense number {n}", f"{n}.50"] for n in range(100)]
RECORDS = [dict(zip(Expense.model_fields, row, strict=True)) for row in ROWS]
TEMPLATE = jinja2.Environment(autoescape=True).from_string(
    "{% for row in rows %}<tr>{% for cell in row %}<td>{{ cell }}{% endfor %}{% endfor %}"
)


def write_large_file():
    with open("large.csv", "w", newline="") as file:
        csv.writer(file).writerows(ROWS * 5000)


# Each kind of work is a generator, which yields after every piece of it.


def arithmetic(size=2000):
    while True:
        yield sum(n * n for n in range(size))


def tiny_pieces():
    return arithmetic(200)


def parse_csv():
    while True:
        with open("large.csv", newline="") as file:
            for number, row in enumerate(csv.DictReader(file, list(Expense.model_fields))):
                Decimal(row["amount"])
                if number % 100 == 0:
                    yield


def render_templates():
    while True:
        yield TEMPLATE.render(rows=ROWS)


def validate_models():
    while True:
        yield [Expense.model_validate(record) for record in RECORDS]


def write_to_nowhere():
    """Each system call lets go of the GIL and takes it straight back."""
    with open(os.devnull, "w", newline="", buffering=io.DEFAULT_BUFFER_SIZE) as file:
        while True:
            yield csv.writer(file).writerows(ROWS)


def pieces(work, check):
    done.append(count := [0])
    for _ in globals()[work]():
        count[0] += 1
        check()
        yield


async def yielding(work, slice, check):
    until = 0
    for _ in pieces(work, check):
        if time.perf_counter() >= until:
            await asyncio.sleep(0)
            until = time.perf_counter() + slice


@tasks.task(expose=True)
def in_thread(ctx: Context, work: str) -> None:
    try:
        for _ in pieces(work, ctx.check):
            pass
    finally:
        stopped[ctx.id] = time.time()


@tasks.task(expose=True)
async def on_loop(ctx: Context, work: str, slice: float) -> None:
    try:
        await yielding(work, slice, ctx.check)
    finally:
        stopped[ctx.id] = time.time()


@tasks.task(expose=True)
async def noop() -> None: ...


app = FastAPI()


@app.get("/bare")
async def bare() -> int:
    return 1


@app.get("/done")
async def so_far() -> dict:
    counts = [count[0] for count in done]
    return {"at": time.monotonic(), "counts": counts, "stopped": dict(stopped)}


app.include_router(tasks.router())


def alone(work, threads, coroutines, slice, seconds):
    end = time.monotonic() + seconds

    def check():
        if time.monotonic() > end:
            rate = sum(count[0] for count in done) / (time.monotonic() - end + seconds)
            os.write(1, f"{rate}\n".encode())
            os._exit(0)

    async def main():
        await asyncio.gather(*(yielding(work, slice, check) for _ in range(coroutines)))

    ready = threading.Barrier(threads + 1)

    def thread():
        ready.wait()
        for _ in pieces(work, check):
            pass

    for _ in range(threads):
        threading.Thread(target=thread).start()
    ready.wait()
    if coroutines:
        import uvloop

        uvloop.run(main())


if __name__ == "__main__":
    alone(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), *map(float, sys.argv[4:]))
