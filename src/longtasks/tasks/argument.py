"""`argument()`: how an `expose` check sees what the task will get."""

from dataclasses import dataclass
from typing import Any

from fastapi import Depends, Request

from ..errors import ConfigError

# In a start's scope while its check is asked: a function from an argument's name to its value.
VALUES = "longtasks.arguments"


@dataclass(frozen=True, slots=True)
class Argument:
    name: str

    async def __call__(self, request: Request) -> Any:
        if VALUES not in request.scope:
            raise ConfigError(
                f"argument({self.name!r}) has a value only in an `expose` check. Move it there."
            )
        return request.scope[VALUES](self.name)


def argument(name: str) -> Any:
    """In an `expose` check, a dependency that gives the task's argument of this name.

    The value is a copy of the task's own: validated, or the task's default if none was sent.
    """
    return Depends(Argument(name))
