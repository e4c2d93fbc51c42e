import zipfile
from datetime import date, datetime, time
from pathlib import Path

import pytest
import xlsxwriter

from stagepost.core.errors import StagepostError
from stagepost.core.names import LINE
from tests.sources.files.reading import read, read_bytes, workbook

TABLE = [["id", "name"], *([n, f"item {n}"] for n in range(1, 30))]


@pytest.mark.parametrize("date_1904", [False, True])
def test_cells_come_in_one_plain_spelling(tmp_path: Path, date_1904: bool) -> None:
    spellings = [
        (7, "7"),
        (-1.234, "-1.234"),
        (0.1 + 0.2, "0.3"),
        (0.123456789012345, "0.123456789012345"),
        (1e-12, "1e-12"),
        (1234567890123456, "1234567890123456"),
        (True, "true"),
        (date(2025, 3, 4), "2025-03-04"),
        (datetime(2025, 3, 4, 10, 11, 12), "2025-03-04 10:11:12"),
        (datetime(2025, 3, 4, 0, 0, 0, 500_000), "2025-03-04 00:00:00.500"),
        (time(9, 30), "09:30:00"),
        (time(0, 0), "00:00:00"),
        *((text, text) for text in ("007", "1.50", "NULL", "NA", "2025-03-04 00:00:00", "#DIV/0!", "#N/A")),
    ]
    content = workbook({"Data": [["value"], *([value] for value, _ in spellings)]}, date_1904=date_1904)
    assert read_bytes(tmp_path, content, "t.xlsx").column("value") == [text for _, text in spellings]


def test_the_first_day_of_1904_is_a_date_in_a_workbook_that_counts_from_1900(tmp_path: Path) -> None:
    content = workbook({"Data": [["born"], [date(1904, 1, 1)], [datetime(1904, 1, 1, 9, 30)]]})
    assert read_bytes(tmp_path, content, "t.xlsx").column("born") == ["1904-01-01", "1904-01-01 09:30:00"]


def test_dates_and_times_in_an_ods_sheet_are_read(tmp_path: Path) -> None:
    values = [("string", "when"), ("date", "2024-01-03"), ("time", "PT09H30M00S"), ("time", "PT30H00M01.5S")]
    cells = (f'<table:table-cell office:value-type="{kind}" office:{kind}-value="{value}"/>' for kind, value in values)
    rows = "".join(f"<table:table-row>{cell}</table:table-row>" for cell in cells)
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f'<content><table:table table:name="Data">{rows}</table:table></content>')
    assert read(tmp_path, "t.ods").column("when") == ["2024-01-03", "09:30:00", "30:00:01.5"]


def test_a_real_fraction_in_a_number_column_differs_from_typed_text(tmp_path: Path) -> None:
    content = workbook({"Data": [["n"], [1.234], ["1.234"], [-1.234], [123456789.125], [5]]})
    result = read_bytes(tmp_path, content, "t.xlsx", columns={"n": {"type": "decimal(20,3)"}})
    assert result.column("n") == ["1.234E0", "1.234", "-1.234E0", "123456789.125E0", "5"]


def test_text_after_many_numbers_is_kept(tmp_path: Path) -> None:
    content = workbook({"Data": [["n"], *([n] for n in range(1500)), ["tbc"]]})
    assert read_bytes(tmp_path, content, "t.xlsx").column("n")[-2:] == ["1499", "tbc"]


def test_lines_are_the_sheets_row_numbers(tmp_path: Path) -> None:
    rows = [[], [None, "Stock"], [], [None, "id", "name"], [None, 1, "a"], [], [None, 2, "#REF!"]]
    result = read_bytes(tmp_path, workbook({"Data": rows}), "t.xlsx")
    assert (result.good, result.column(LINE)) == ([{"id": "1", "name": "a"}, {"id": "2", "name": "#REF!"}], [5, 7])


def test_a_sheet_of_notes_is_passed_over(tmp_path: Path) -> None:
    content = workbook({"Notes": [["About"], ["Made by", "Sam"]], "Blank": [], "Data": TABLE})
    assert read_bytes(tmp_path, content, "t.xlsx").names == ["id", "name"]


def test_two_tables_ask_for_the_sheet_unless_the_columns_tell(tmp_path: Path) -> None:
    content = workbook({"North": TABLE, "South": [["code", "town"], *TABLE[1:20]]})
    with pytest.raises(StagepostError, match=r"North, South\. Set `sheet`"):
        read_bytes(tmp_path, content, "t.xlsx")
    assert len(read_bytes(tmp_path, content, "t.xlsx", sheet="south").rows) == 19
    assert len(read_bytes(tmp_path, content, "t.xlsx", key="code").rows) == 19
    with pytest.raises(StagepostError, match="Did you mean 'North'"):
        read_bytes(tmp_path, content, "t.xlsx", sheet="Nort")


@pytest.mark.parametrize(
    "content", [b"", b"id,name\n1,a\n", workbook({"Data": TABLE})[:900]], ids=["empty", "csv", "cut"]
)
def test_a_file_that_is_no_workbook_is_refused(tmp_path: Path, content: bytes) -> None:
    with pytest.raises(StagepostError, match=r"t\.xlsx can't be read as a workbook"):
        read_bytes(tmp_path, content, "t.xlsx")


def test_a_value_in_the_far_corner_is_refused_and_mere_formatting_there_is_not(tmp_path: Path) -> None:
    for name, corner in (("stray.xlsx", "x"), ("formatted.xlsx", None)):
        with xlsxwriter.Workbook(tmp_path / name) as book:
            sheet = book.add_worksheet()
            sheet.write_column("A1", ["id", 1])
            sheet.write("XFD1048576", corner, book.add_format({"bold": True}))
    assert read(tmp_path, "formatted.xlsx").good == [{"id": "1"}]
    with pytest.raises(StagepostError, match="reaches to XFD1048576"):
        read(tmp_path, "stray.xlsx")


def test_hidden_sheets_and_charts_are_passed_over(tmp_path: Path) -> None:
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": "=Shown!$A$2:$A$3"})
        book.add_chartsheet("Chart").set_chart(chart)
        for name in ("Hidden", "Shown"):
            book.add_worksheet(name).write_column("A1", ["id", name])
        book.get_worksheet_by_name("Hidden").hide()
    assert read(tmp_path, "t.xlsx").column("id") == ["Shown"]
