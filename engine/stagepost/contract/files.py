"""The contract keys that say how a file is read."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from stagepost.contract.base import Names, Section


class Spelling(Section):
    """How values are written. A column's setting wins over its table's."""

    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(None, description="The order of day, month and year.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    null_values: Names = Field((), description="Further spellings of an empty cell.")


def _delimiter(text: str) -> str:
    character = "\t" if text.lower() in ("tab", "\\t") else text
    if len(character) != 1 or not character.isascii() or character in '"\r\n\0':
        raise ValueError("give one ASCII character other than a quote, such as ';', or the word tab")
    return character


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f"'{name}' is not an encoding. Some are utf-8, utf-16, cp1252 and shift_jis") from None
    return name


Delimiter = Annotated[str, AfterValidator(_delimiter)]
Encoding = Annotated[str, AfterValidator(_encoding)]


class FileOptions(Spelling):
    delimiter: Delimiter | None = Field(None, description="The character between cells, or the word tab.")
    encoding: Encoding | None = Field(None, description="The file's text encoding.")
    header_row: int | None = Field(None, ge=0, description="The line that holds the column names; 0 if none does.")
    sheet: str | None = Field(None, description="The name of the workbook's sheet.")
