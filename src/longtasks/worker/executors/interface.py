"""What an attempt and its executor know of each other."""

import abc
import contextvars
import threading
from collections.abc import Callable, Sequence
from typing import Protocol

from ...model.endings import Exit
from ...model.names import WEBHOOK
from ...model.records import Claim
from ...plumbing import exceptions
from ...plumbing.origins import Declared
from ...tasks import failures
from ...tasks.attempt_state import AttemptState
from ...tasks.definition import Definition
from ...tasks.service import Service
from ...tasks.steps.runner import StepRunner
from ...tasks.steps.setbacks import StepFailed

_making_steps = threading.Lock()


class KnownExit(Exception):
    """Carries an exit that is already known: past the task's dependencies, or from a child."""

    def __init__(
        self, exit: Exit, error: BaseException | None = None, captured: bool = False
    ) -> None:
        self.exit, self.error = exit, error
        self.captured = captured  # the child's own Sentry has it


def error_behind(how: Exit | BaseException) -> BaseException | None:
    """The exception to report: for a step that failed in this run, the step's own."""
    if not isinstance(how, BaseException):
        return None
    cause = failures.cause_of(how)
    if isinstance(cause, KnownExit):
        return cause.error
    if isinstance(cause, StepFailed) and cause.portrait:
        return exceptions.rebuild(cause.portrait)
    return cause


class Execution(AttemptState, abc.ABC):
    """An attempt as its executor sees it. Any thread may use it."""

    kill: Callable[[], object] | None = None  # ends the code by force, once it has been abandoned
    awaiter: Callable[["Execution", object], object] | None = None  # lends a thread a loop
    step_runner: StepRunner | None = None
    # The context variables as they were when the code raised, before its hooks reset any.
    raised_in: contextvars.Context | None = None

    def __init__(self, claim: Claim, service: Service, definition: Definition) -> None:
        super().__init__(claim, service.chunks, service.settings.max_result_size)
        self.service, self.definition = service, definition
        self.around: Sequence[Declared] = () if claim.name == WEBHOOK else service.around

    def prepare(self) -> None:
        """The executor's first call with the attempt's variables, and never on the store's loop.

        It may be repeated.
        """

    def steps(self) -> StepRunner:
        with _making_steps:
            self.step_runner = self.step_runner or StepRunner(self, self.service, self.definition)
            return self.step_runner

    def await_from_thread(self, work: object) -> object:
        return self.awaiter(self, work) if self.awaiter else super().await_from_thread(work)

    def exit_of(self, how: Exit | BaseException) -> Exit:
        """However code ends once it has been unloaded, its task waits."""
        if isinstance(how, Exit):
            exit = how
        elif isinstance(cause := failures.cause_of(how), KnownExit):
            exit = cause.exit
        else:
            exit = self.unloaded or failures.exit_of(
                how, self.definition.options.retry_on, secrets=self.secrets
            )
        if self.step_runner:
            exit, self.step_runner = self.step_runner.conclude(how, self.unloaded or exit), None
        return self.unloaded or exit

    @abc.abstractmethod
    def code_begins(self) -> None:
        """The timeout counts from here, so that starting a child process does not use it up."""

    def code_returned(self) -> None:
        """To interrupt it now would cut a dependency's teardown short, and undo a success."""
        self.interrupt = None

    @abc.abstractmethod
    def exited(self, how: Exit | BaseException) -> None:
        """It may call the host's log handlers and span processors, so not on the store's loop."""


class Executor(Protocol):
    def start(self, execution: Execution, variables: contextvars.Context) -> None:
        """Begins to run the code with these variables, and sees that `exited` is called once.

        It must not block, and may be called from any thread.
        """

    def close(self) -> None: ...
