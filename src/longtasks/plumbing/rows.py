"""SQLModel's rows. Pydantic leaves out, without a word, the columns that a commit has expired."""

from typing import Any

from pydantic import BaseModel


def columns(row: BaseModel) -> dict[str, Any]:
    """Loads those that have expired. Raises `ValueError` if the row's session cannot."""
    from sqlalchemy.exc import SQLAlchemyError  # slow to import, and the client needs none of it

    try:
        return {name: getattr(row, name) for name in type(row).model_fields}
    except SQLAlchemyError:
        raise ValueError(
            f"a commit has expired this {type(row).__name__}, so its values are gone. Call "
            "session.refresh() on it first"
        ) from None
