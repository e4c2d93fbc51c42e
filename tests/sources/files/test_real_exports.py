"""Files that other people's programs wrote, compared with what Python's csv module or their makers say they hold."""

import csv
import json
from pathlib import Path

import pytest

from stagepost.core.names import LINE
from tests.sources.files.reading import read

FOLDER = Path(__file__).resolve().parents[4] / "shared" / "data" / "csv"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="The public data in ../shared/data is absent.")


@pytest.mark.parametrize("path", sorted(FOLDER.glob("csv-spectrum/csvs/*.csv")), ids=lambda path: path.stem)
def test_each_spectrum_file_gives_its_expected_rows(path: Path) -> None:
    expected = json.loads((path.parent.parent / "json" / f"{path.stem}.json").read_text(encoding="utf-8"))
    assert read(path.parent, path.name).good == expected


@pytest.mark.parametrize(
    ("name", "encoding", "delimiter", "header_line"),
    [
        ("worldbank-population.csv", "utf-8-sig", ",", 5),
        ("de-election-2021-decimal-comma.csv", "utf-8-sig", ";", 10),
        ("uk-nhs-utf16le.csv", "utf-16", ",", 1),
        ("mx-budget-cp1252-thousands.csv", "cp1252", ",", 1),
    ],
)
def test_an_export_needs_no_options(name: str, encoding: str, delimiter: str, header_line: int) -> None:
    with (FOLDER / name).open(encoding=encoding, newline="") as file:
        header, *rows = list(csv.reader(file, delimiter=delimiter))[header_line - 1 :]
    expected = [{key.strip(): cell for key, cell in zip(header, row, strict=True) if key} for row in rows if any(row)]
    result = read(FOLDER, name)
    assert (result.good, result.malformed_lines) == (expected, [])


def test_an_old_workbook_with_a_cover_sheet_and_title_rows_needs_no_options() -> None:
    result = read(FOLDER, "eia-brent-monthly.xls")
    assert result.good[0] == {"Date": "1987-05-15", "Europe Brent Spot Price FOB (Dollars per Barrel)": "18.58"}
    assert result.column(LINE) == list(range(4, 379))
