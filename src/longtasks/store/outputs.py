"""Reading a task's output in pages that are bounded in bytes."""

from typing import NamedTuple

from .engine.turn import Turn

_MOST_ROWS, _MOST_CHARACTERS = 200, 100_000

# A row that is larger than a page has one to itself. The recursion measures no more than it takes.
_PAGE = f"""
WITH RECURSIVE page(number, size) AS (
    SELECT number, length(value) FROM longtasks_outputs WHERE task_id = :id AND number =
        (SELECT min(number) FROM longtasks_outputs WHERE task_id = :id AND number > :after)
    UNION ALL
    SELECT o.number, size + length(o.value) FROM page
    JOIN longtasks_outputs o ON o.task_id = :id AND o.number = page.number + 1
    WHERE o.number <= :last AND size + length(o.value) <= {_MOST_CHARACTERS}
)
SELECT number, attempt, value FROM longtasks_outputs
WHERE task_id = :id AND number > :after AND number <= (SELECT max(number) FROM page)
ORDER BY number"""


class OutputRow(NamedTuple):
    number: int
    attempt: int
    value: str


async def pages(turn: Turn, places: list[tuple[str, int]]) -> list[list[OutputRow]]:
    """What follows each task's output of that number. Readers at one place share their page."""
    found = {
        (id, after): await turn.records(
            OutputRow, _PAGE, id=id, after=after, last=after + _MOST_ROWS
        )
        for id, after in set(places)
    }
    return [found[place] for place in places]
