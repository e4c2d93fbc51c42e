"""What every section of a contract has in common."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        populate_by_name=True,
        hide_input_in_errors=True,
    )


def one_or_more(written_as: object) -> BeforeValidator:
    """Lets a list of one word be written as that word."""
    return BeforeValidator(lambda value: (value,) if isinstance(value, str) else value, written_as)


Names = Annotated[tuple[str, ...], one_or_more(str | list[str])]
"""One name, or a list of them."""
