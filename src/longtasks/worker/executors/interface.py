"""What an attempt and its executor know of each other."""

import abc
import contextvars
from collections.abc import Callable
from typing import Protocol

from ...model.endings import Exit
from ...tasks.context import AttemptState
from ...tasks.definition import Definition


class Execution(AttemptState, abc.ABC):
    """An attempt as its executor sees it. Any thread may use it."""

    definition: Definition
    # The executor sets these: one makes the code notice that it must stop, and the other ends it
    # by force once it has been abandoned.
    interrupt: Callable[[], object] | None = None
    kill: Callable[[], object] | None = None

    @abc.abstractmethod
    def code_begins(self) -> None:
        """The timeout counts from here, so that starting a child process does not use it up."""

    def code_returned(self) -> None:
        """To interrupt it now would cut a dependency's teardown short, and undo a success."""
        self.interrupt = None

    @abc.abstractmethod
    def exited(self, how: Exit | BaseException) -> None: ...


class Executor(Protocol):
    def start(self, execution: Execution, variables: contextvars.Context) -> None:
        """Begins to run the code with these variables, and sees that `exited` is called once.

        It must not block, and may be called from any thread.
        """

    def close(self) -> None: ...
