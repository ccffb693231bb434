"""The four ways to run an operation, the same for the store and for what stands in for it."""

import abc
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar, TypeVarTuple

from .turn import Turn

T = TypeVar("T")
Item = TypeVar("Item")
Args = TypeVarTuple("Args")
# A merged operation is called once with the items of all its waiting calls, and returns a result
# or an exception for each.
Merged = Callable[[Turn, list[Item]], Awaitable[list[T]]]
Pending = Coroutine[Any, Any, T]
Operation = Callable[..., Awaitable[Any]]
Marked = TypeVar("Marked", bound=Operation)
ONE_STATEMENT: dict[Operation, Callable[[list[Any]], bool]] = {}
SURVEYING: set[Operation] = set()


def one_statement(test: Callable[[list[Any]], bool]) -> Callable[[Marked], Marked]:
    """Marks a merged write that needs no transaction if its items pass a test."""

    def mark(operation: Marked) -> Marked:
        ONE_STATEMENT[operation] = test
        return operation

    return mark


def surveying(operation: Marked) -> Marked:
    """Marks a read of many rows. Those have a reader of their own, so no poll waits for one."""
    SURVEYING.add(operation)
    return operation


class Runner(abc.ABC):
    @abc.abstractmethod
    def run(
        self, operation: Operation, item: Any, *, writes: bool, merged: bool
    ) -> Pending[Any]: ...

    def read(self, operation: Callable[[Turn, *Args], Awaitable[T]], *args: *Args) -> Pending[T]:
        return self.run(operation, args, writes=False, merged=False)

    def write(self, operation: Callable[[Turn, *Args], Awaitable[T]], *args: *Args) -> Pending[T]:
        """Answers once the operation is committed."""
        return self.run(operation, args, writes=True, merged=False)

    def read_merged(self, operation: Merged[Item, T], item: Item) -> Pending[T]:
        return self.run(operation, item, writes=False, merged=True)

    def write_merged(self, operation: Merged[Item, T], item: Item) -> Pending[T]:
        return self.run(operation, item, writes=True, merged=True)
