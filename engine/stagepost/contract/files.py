"""The contract keys that say how a file is read."""

from typing import Literal

from pydantic import Field

from stagepost.contract.base import Names, Section


class Spelling(Section):
    """How values are written. A column's setting wins over its table's."""

    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(None, description="The order of day, month and year.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    null_values: Names = Field((), description="Further spellings of an empty cell.")


class FileOptions(Spelling):
    delimiter: str | None = Field(None, description="The character between cells.")
    encoding: str | None = Field(None, description="The file's text encoding.")
    header_row: int | None = Field(None, ge=1, description="The line that holds the column names, from 1.")
    sheet: str | None = Field(None, description="The name of the workbook's sheet.")
