import csv
import gzip
import io
from pathlib import Path
from random import Random

import pytest

from stagepost.core.errors import StagepostError
from stagepost.core.names import LINE, TEXT_OF_ROW
from stagepost.sources.files.base import MAX_COLUMNS, MAX_ROW_BYTES
from tests.sources.files.reading import read_bytes

CLEAN = "id,name,price\n1,café,3.50\n2,tea,2.00\n3,jam,4.25\n"
ROWS = list(csv.DictReader(io.StringIO(CLEAN)))
COLUMNS = {"id": {}, "name": {}, "price": {}}
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "empty rows": CLEAN.replace("\n2", "\n\n   \n,,\n2") + ",,\n\n",
    "title": "Prices, by item\n\n" + CLEAN,
    "padded title": "Prices,,\n,,\n" + CLEAN,
    "export details": "Exported,2025-01-31\nBy,Sam\n\n" + CLEAN,
    "group names": "Item,,Money\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "padded header": CLEAN.replace("id,name,price", " id , name ,price "),
    "separator after each row": CLEAN.replace("\n", ",\n"),
    "separator after the header": CLEAN.replace("\n", ",\n", 1),
    "separator after the data": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "empty first column": "," + CLEAN.replace("\n", "\n,"),
    "all quoted": '"' + CLEAN.rstrip().replace(",", '","').replace("\n", '"\n"') + '"\n',
    "padded quotes": CLEAN.replace("tea", ' "tea" '),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")},
}


@pytest.mark.parametrize("columns", [{}, COLUMNS], ids=["undeclared", "declared"])
@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path: Path, form: str, columns: object) -> None:
    result = read_bytes(tmp_path, SAVED[form], columns=columns)
    assert (result.good, result.malformed_lines) == (ROWS, [])


def test_a_gzipped_file_is_read(tmp_path: Path) -> None:
    assert read_bytes(tmp_path, gzip.compress(SAVED["tabs"].encode()), "T.TSV.GZ").good == ROWS


def test_a_cut_gzip_file_is_refused(tmp_path: Path) -> None:
    with pytest.raises(StagepostError, match=r"t\.csv\.gz can't be read"):
        read_bytes(tmp_path, gzip.compress(CLEAN.encode())[:-10], "t.csv.gz")


def test_decimal_commas_are_not_taken_for_separators(tmp_path: Path) -> None:
    result = read_bytes(tmp_path, "name;price\ncafé;3,50 €\n".encode("cp1252"))
    assert result.good == [{"name": "café", "price": "3,50 €"}]
    assert result.ending.notes == ("t.csv was read as Windows-1252. If 'café' looks wrong, set `encoding`.",)


def test_an_accent_far_down_a_file_decides_its_encoding(tmp_path: Path) -> None:
    result = read_bytes(tmp_path, ("id,name\n" + "1,plain\n" * 50_000 + "2,José\n").encode("cp1252"))
    assert result.batches[-1]["name"][-1].as_py() == "José"


def test_another_script_in_an_8_bit_encoding_asks_for_the_encoding(tmp_path: Path) -> None:
    content = "id,city\n1,Москва\n".encode("cp1251")
    with pytest.raises(StagepostError, match="set `encoding`"):
        read_bytes(tmp_path, content)
    assert read_bytes(tmp_path, content, encoding="cp1251").column("city") == ["Москва"]


def among_plain_rows(names: str) -> str:
    rows = [*["Ann Lee"] * 40, *names.split("|")]
    return "id,name,email,day\n" + "".join(
        f"{n},{name},user{n}@example.org,2025-01-31\n" for n, name in enumerate(rows)
    )


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("Łódź|Gdańsk|Wrocław|Poznań|Białystok", "cp1250"),
        ("Dvořák|Jiří Černý|Kateřina Němcová|Růžička", "cp1250"),
        ("Šempeter-Vrtojba|Vevčani|Tržič", "cp1250"),
        ("Sunamgandź|tadżycki|dinar jordański", "cp1250"),
        ("Москва|Санкт-Петербург", "cp1251"),
        ("Νίκος Παπαδόπουλος|Αθήνα", "cp1253"),
    ],
)
def test_another_code_page_is_named_and_not_read_as_western(tmp_path: Path, names: str, encoding: str) -> None:
    content = among_plain_rows(names).encode(encoding)
    with pytest.raises(StagepostError, match=f"`encoding: {encoding}`"):
        read_bytes(tmp_path, content)
    assert read_bytes(tmp_path, content, encoding=encoding).column("name")[40:] == names.split("|")


@pytest.mark.parametrize(
    "names",
    [
        "Hélène|François|crème brûlée",
        "Müller|Straße|Köln",
        "Muñoz|José|A Coruña",
        "Città|Forlì|Niccolò",
        "São Paulo|Gonçalves|Guimarães",
        "Søren|Tromsø|Håkon",
        "£5|12 m²|20°C",
    ],
)
def test_western_names_need_no_encoding(tmp_path: Path, names: str) -> None:
    assert read_bytes(tmp_path, among_plain_rows(names).encode("cp1252")).column("name")[40:] == names.split("|")


def test_a_word_that_fits_two_code_pages_is_shown_in_both(tmp_path: Path) -> None:
    with pytest.raises(StagepostError, match="cp1250` gives 'Dvořák', and `encoding: cp1252` gives 'Dvoøák'"):
        read_bytes(tmp_path, among_plain_rows("Novák|Dvořák|Jiří Černý|Kateřina").encode("cp1250"))


def test_a_short_utf8_file_with_a_stray_byte_is_not_read_as_western(tmp_path: Path) -> None:
    with pytest.raises(StagepostError, match="only partly UTF-8"):
        read_bytes(tmp_path, "id,name\n1,José\n2,Müller\n".encode() + b"3,caf\xe9\n")


def test_a_stray_byte_in_utf8_is_refused_with_the_text_before_it(tmp_path: Path) -> None:
    with pytest.raises(StagepostError, match=r"9,caf'.*`encoding`"):
        read_bytes(tmp_path, b"id,name\n" + "1,é\n".encode() * 60_000 + b"9,caf\xe9\n")


def test_two_separators_that_both_fit_ask_for_the_delimiter(tmp_path: Path) -> None:
    content = "a;b|c\n1;2|3\n"
    with pytest.raises(StagepostError, match="Set `delimiter`"):
        read_bytes(tmp_path, content, "t.txt")
    assert read_bytes(tmp_path, content, delimiter="|").good == [{"a;b": "1;2", "c": "3"}]


def test_a_single_column_keeps_other_punctuation(tmp_path: Path) -> None:
    assert read_bytes(tmp_path, "tags\na;b\nc\nd|e\nf\n").column("tags") == ["a;b", "c", "d|e", "f"]


def test_a_file_with_no_header_asks_for_header_row(tmp_path: Path) -> None:
    content = CLEAN.partition("\n")[2]
    with pytest.raises(StagepostError, match="Set `header_row`"):
        read_bytes(tmp_path, content)
    assert read_bytes(tmp_path, content, header_row=0, columns=COLUMNS).good == ROWS


def test_header_row_names_a_physical_line(tmp_path: Path) -> None:
    result = read_bytes(tmp_path, 'a,"b,c\n\n' + CLEAN, header_row=3)
    assert (result.good, result.column(LINE)) == (ROWS, [4, 5, 6])


def test_headers_take_the_contracts_spelling(tmp_path: Path) -> None:
    result = read_bytes(tmp_path, "PRICE ,Item ID\n2,1\n", columns={"item_id": {}, "cost": {"from": "price"}})
    assert result.good == [{"item_id": "1", "price": "2"}]


def test_repeated_and_empty_names_become_distinct(tmp_path: Path) -> None:
    assert read_bytes(tmp_path, ",a,A,a_2\n1,2,3,4\n5,6,7,8\n").names == ["column_1", "a", "a_3", "a_2"]


def test_a_declared_column_that_is_there_twice_is_refused(tmp_path: Path) -> None:
    with pytest.raises(StagepostError, match="two columns called 'a'"):
        read_bytes(tmp_path, "a,A\n1,2\n", columns={"a": {}})


def test_comment_marks_and_words_for_nothing_are_data(tmp_path: Path) -> None:
    result = read_bytes(tmp_path, "id,country,name\n#1,NA,Null\n2,\\N,a\0b\n")
    assert [list(row.values()) for row in result.good] == [["#1", "NA", "Null"], ["2", "\\N", "a\0b"]]


def test_lines_count_titles_empty_rows_and_quoted_line_ends(tmp_path: Path) -> None:
    result = read_bytes(tmp_path, 'Title\n\nid,"long\nnote"\n1,"a\r\n\r\nb"\n\n2,c\r3,d\n')
    assert (result.column(LINE), result.column("long note")) == ([5, 9, 10], ["a\r\n\r\nb", "c", "d"])


def test_a_row_of_the_wrong_width_keeps_its_key_and_text_and_costs_no_other(tmp_path: Path) -> None:
    result = read_bytes(tmp_path, CLEAN + '4,"a,b",x,1.00\r\n5,short\n6,Smith, Jo,\n7,ok,1\n')
    assert result.malformed_lines == [5, 6, 7]
    assert result.column("id") == list("1234567")
    assert result.column(TEXT_OF_ROW)[3:] == ['4,"a,b",x,1.00', "5,short", "6,Smith, Jo,", None]


def test_a_cell_pushed_past_the_last_name_makes_its_row_malformed(tmp_path: Path) -> None:
    result = read_bytes(tmp_path, SAVED["separator after each row"] + "4,Smith, Jo,1.00\n")
    assert (result.good, result.malformed_lines) == (ROWS, [5])


@pytest.mark.parametrize("later", ["plain", '"quoted, rightly"', 'pipe 12"', '"two\nlines"', '""'])
def test_an_unclosed_quote_costs_only_its_own_row(tmp_path: Path, later: str) -> None:
    result = read_bytes(tmp_path, f'id,name,price\n1,"open,1.00\n2,tea,2.00\n3,{later},3.00\n4,jam,4.00\n')
    assert (result.malformed_lines, [row["id"] for row in result.good]) == ([2], ["2", "3", "4"])


def test_an_unclosed_quote_in_a_file_larger_than_the_row_limit_costs_only_its_own_row(tmp_path: Path) -> None:
    count = 2 * MAX_ROW_BYTES // 1000
    result = read_bytes(tmp_path, 'id,name\n1,"open\n' + f"2,{'x' * 997}\n" * count)
    assert sum(batch.num_rows for batch in result.batches) == count + 1


def test_a_valid_cell_that_looks_like_rows_is_kept_and_noted(tmp_path: Path) -> None:
    result = read_bytes(tmp_path, 'id,address\n1,"Flat 2\n12, High St"\n')
    assert result.column("address") == ["Flat 2\n12, High St"]
    assert "line 2: a quoted cell runs over lines" in result.ending.notes[0]


def test_quotes_inside_a_cell_are_kept_or_the_row_is_malformed(tmp_path: Path) -> None:
    result = read_bytes(tmp_path, 'id,name\n1,5" pipe\n2,"Best" shop\n3,"say \\"hi\\""\n4,ok\n')
    assert ([row["name"] for row in result.good], result.malformed_lines) == (['5" pipe', '"Best" shop', "ok"], [4])


@pytest.mark.parametrize("seed", range(6))
def test_whatever_a_csv_writer_wrote_comes_back_with_its_lines(tmp_path: Path, seed: int) -> None:
    random, content = Random(seed), io.StringIO(newline="")
    writer = csv.writer(content, delimiter=",;\t"[seed % 3], quoting=csv.QUOTE_ALL if seed > 2 else csv.QUOTE_MINIMAL)
    pieces = ("word " * 6, "é", '"', ",", ";", "\t", "\n", "\r\n", " ")
    rows = [[f"k{n}", *("".join(random.choices(pieces, k=random.randrange(9))) for _ in "ab")] for n in range(9000)]
    writer.writerows([["id", "a", "b"], *rows])
    result = read_bytes(tmp_path, content.getvalue(), chunksize=1000, key="id")
    assert [list(row.values()) for row in result.good] == rows
    lines = content.getvalue().split("\n")
    assert all(lines[row[LINE] - 1].lstrip('"').startswith(row["id"]) for row in result.rows)
    assert max(batch.num_rows for batch in result.batches) <= 1000


def test_a_cell_of_megabytes_is_read(tmp_path: Path) -> None:
    cell = "some text\n" * 300_000
    assert read_bytes(tmp_path, f'id,note\n1,"{cell}"\n2,b\n').column("note") == [cell, "b"]


@pytest.mark.parametrize("piece", ["x" * 1000, "x" * 999 + "\n"], ids=["one line", "many lines"])
def test_a_cell_past_the_limit_is_refused(tmp_path: Path, piece: str) -> None:
    with pytest.raises(StagepostError, match="16 MB"):
        read_bytes(tmp_path, f'id,note\n1,"{piece * (MAX_ROW_BYTES // 1000 + 1)}"\n')


def test_columns_are_read_up_to_the_limit_and_refused_past_it(tmp_path: Path) -> None:
    header = ",".join(f"c{n}" for n in range(MAX_COLUMNS))
    result = read_bytes(tmp_path, f"{header}\n{header}\nshort\n{header}\n")
    assert (len(result.names), len(result.good), result.malformed_lines) == (MAX_COLUMNS, 2, [3])
    with pytest.raises(StagepostError, match="The limit is 4,096"):
        read_bytes(tmp_path, f"{header},more\n")


def test_an_empty_file_is_refused_and_a_lone_header_has_no_rows(tmp_path: Path) -> None:
    with pytest.raises(StagepostError, match=r"t\.csv is empty"):
        read_bytes(tmp_path, "")
    result = read_bytes(tmp_path, "id,name")
    assert (result.names, result.rows) == (["id", "name"], [])


@pytest.mark.parametrize("content", ["x,y\nNaN,NaN\nNaN,NaN\n1,2\n", "x,y\ntbc,n/a\n1,2\n3,4\n", "x\na\nb\n1\n"])
def test_words_at_the_top_of_a_table_of_numbers_are_data(tmp_path: Path, content: str) -> None:
    result = read_bytes(tmp_path, content)
    assert (result.names[0], result.column(LINE)) == ("x", [2, 3, 4])


@pytest.mark.parametrize("header", ["name,town", "name,,town"])
def test_a_header_that_may_lack_a_name_is_not_passed_over_for_a_row_of_text(tmp_path: Path, header: str) -> None:
    with pytest.raises(StagepostError, match="Set `header_row`"):
        read_bytes(tmp_path, f"{header}\nann,b,leeds\nbob,c,york\ncy,d,hull\n")
