"""About how many bytes a write holds, which bounds a turn and tells large from small."""

from typing import Any

from ..model.records import NewTask

_ROW = 200


def weight(item: Any) -> int:
    """Of an operation's arguments. Text and bytes count, however deep in tuples and lists."""
    if type(item) is list and item and type(item[0]) is NewTask:
        total = 0
        for task in item:  # twice as quick as `sum` for the usual single task
            total += _ROW + len(task.args)
        return total
    total = 0
    for part in item if isinstance(item, (tuple, list)) else (item,):
        if not part:
            continue
        if (kind := type(part)) is str or kind is bytes:
            total += len(part)
        elif kind is NewTask:
            total += _ROW + len(part.args)
        elif isinstance(part, (tuple, list)):
            total += weight(part)
    return total
