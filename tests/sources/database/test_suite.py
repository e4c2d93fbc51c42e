"""The one suite that every database source passes. A module in dialects/ adds a kind of database to it."""

import pkgutil
from collections import Counter
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from importlib import import_module
from threading import Event

import pytest

from stagepost.core.errors import StagepostError, StoppedError
from stagepost.core.names import MARK
from tests.sources.database import dialects
from tests.sources.database.reading import Batches, describe, read, rows, source_at
from tests.support.project import Project, counts

DIALECTS = [module.name for module in pkgutil.iter_modules(dialects.__path__) if module.name != "base"]
NINE = datetime(2025, 1, 1, 9)


@pytest.fixture(params=DIALECTS)
def database(request):
    dialect = import_module(f"{dialects.__name__}.{request.param}").DIALECT
    if reason := dialect.cannot.get(request.function.__name__):
        pytest.skip(reason)
    with dialect.open(request) as opened:
        yield opened


@pytest.fixture
def source(database):
    with source_at(database.url) as opened:
        yield opened


@pytest.fixture
def make(database, source):
    def create_and_describe(columns, values=(), key=(), name="things"):
        database.create(name, columns, values, key)
        return describe(source, database.origin(name))

    return create_and_describe


@pytest.fixture
def round_trip(make, source):
    def values_read(logical, values):
        table = make({"id": "int", "cell": logical}, enumerate(values), ["id"])
        return [cell for _, cell in sorted(rows(source, table))]

    return values_read


def test_an_empty_table_has_its_declared_types_and_key(make, source):
    columns = {"b": "bigint", "a": "varchar(7)", "c": "decimal(9,2)", "d": "date", "e": "timestamp", "f": "binary"}
    table = make(columns, key=["a", "b"])
    assert {column.name: str(column.type) for column in table.columns} == columns
    assert [column.required for column in table.columns] == [True, True, False, False, False, False]
    assert table.key == ("a", "b")
    assert rows(source, table) == []


def test_foreign_keys_come_from_the_catalogue(make, database, source):
    make({"a": "int", "b": "int"}, key=["a", "b"], name="parent")
    link = f"FOREIGN KEY (y, x) REFERENCES {database.table('parent')} (a, b)"
    database.execute(f"CREATE TABLE {database.table('child')} (x int, y int, {link})")
    (reference,) = describe(source, database.origin("child")).detail.references
    assert (reference.columns, reference.table.split(".")[-1], reference.to) == (("y", "x"), "parent", ("a", "b"))


def test_include_finds_tables_but_not_views_or_excluded_ones(database):
    for name in ("shop_one", "shop_two", "shop_secret"):
        database.create(name, {"id": "int"})
    database.execute(f"CREATE VIEW {database.table('shop_view')} AS SELECT id FROM {database.table('shop_one')}")
    with source_at(database.url, include=(database.origin("shop_*"),), exclude=("*secret",)) as source:
        found = source.find_tables({})
        assert sorted(found) == ["shop_one", "shop_two"]
        assert [column.name for column in source.describe("shop_one", found["shop_one"]).columns] == ["id"]


def test_a_wrong_table_name_gets_the_nearest_one(make, database, source):
    make({"id": "int"}, name="customers")
    with pytest.raises(StagepostError, match=r"no table .*custmers.*Did you mean '.*customers'"):
        describe(source, database.origin("custmers"))


def test_a_wrong_query_is_a_plain_error(source):
    with pytest.raises(StagepostError, match="nowhere"):
        describe(source, query="SELECT a FROM nowhere")


def test_values_of_every_type_arrive_unchanged(make, source):
    text = ["Łódź 東京 🙂", "C:\\new", "a\tb\r\nc\"d'e,", "", "NULL", "\\N", "\ufeffmark", " padded "]
    values = {
        "bool": [True, False],
        "tinyint": [0, 3],
        "smallint": [-32768, -1],
        "bigint": [-(2**63) + 1, 2**63 - 1],
        "float": [0.1, 1.7976931348623157e308, 1 / 3],
        "decimal(9,2)": [Decimal("-1234567.89"), Decimal("0.10")],
        "date": [date(1, 1, 1), date(9999, 12, 31)],
        "time": [time(0), time(23, 59, 59, 999999)],
        "timestamp": [datetime(1, 1, 1), datetime(9999, 12, 31, 23, 59, 59, 999999)],
        "uuid": ["00112233-4455-6677-8899-aabbccddeeff"],
        "binary": [b"", bytes(range(256))],
        "text": text,
    }
    written = [(n, *(cells[n] if n < len(cells) else None for cells in values.values())) for n in range(len(text) + 1)]
    table = make({"id": "int"} | {f"c{n}": logical for n, logical in enumerate(values)}, written, ["id"])
    assert sorted(rows(source, table)) == written


@pytest.mark.parametrize(
    ("logical", "value"), [("decimal(30,18)", "0.123456789012345678"), ("decimal(38,0)", "9" * 38)]
)
def test_wide_decimals_are_exact(round_trip, logical, value):
    assert round_trip(logical, [Decimal(value)]) == [Decimal(value)]


def test_a_nul_inside_text_is_kept(round_trip):
    assert round_trip("text", ["a\0b"]) == ["a\0b"]


def test_a_time_with_an_offset_arrives_as_that_instant(round_trip):
    noon = datetime(2025, 1, 1, 12, tzinfo=timezone(timedelta(hours=5, minutes=30)))
    assert round_trip("timestamptz", [noon]) == [datetime(2025, 1, 1, 6, 30, tzinfo=UTC)]


def test_a_column_that_is_null_for_its_first_100_000_rows_keeps_its_values(make, database, source):
    database.create("digits", {"n": "int"}, [(n,) for n in range(320)])
    table = make({"id": "int", "late": "varchar(9)"}, [(200_000, "007")], ["id"])
    digits = database.table("digits")
    database.execute(f"INSERT INTO {database.table('things')} (id) SELECT a.n * 320 + b.n FROM {digits} a, {digits} b")
    late = Counter(cell for batch in read(source, table) for cell in batch["late"].to_pylist())
    assert late == {None: 102_400, "007": 1}


def test_awkward_names_are_read(make, source):
    names = ["order", "a b", 'a"b', "a]b", "a%b", "a`b", "a'b", "a?b", "current_record"]
    row = tuple(range(len(names)))
    table = make(dict.fromkeys(names, "int"), [row], ["order"], name='a b"]%`')
    assert [column.name for column in table.columns] == names
    assert rows(source, table, keys={"a%b": [4]}) == [row]


@pytest.mark.parametrize("shape", ["integer key", "composite key", "text key", "no key", "view", "query"])
def test_every_row_comes_once_in_batches_no_larger_than_the_chunk(make, database, source, shape):
    keys = {"integer key": ["id"], "composite key": ["part", "name"], "text key": ["name"]}
    written = [(n if n < 6000 else n**2, n % 3, f"{'aBc'[n % 3]}'{n}") for n in range(-5, 11_000)]
    if shape not in keys:
        written += [written[0], (None, None, None)]
    table = make({"id": "int", "part": "int", "name": "varchar(20)"}, written, keys.get(shape, []))
    select = f"SELECT id, part, name FROM {database.table('things')}"
    if shape == "view":
        database.execute(f"CREATE VIEW {database.table('seen')} AS {select}")
        table = describe(source, database.origin("seen"))
    elif shape == "query":
        table = describe(source, query=f"{select} -- all of them")
    batches = read(source, table, chunksize=2048)
    assert max(batch.num_rows for batch in batches) <= 2048
    arrived = Counter(tuple(map(str, row.values())) for batch in batches for row in batch.to_pylist())
    assert arrived == Counter(tuple(map(str, row)) for row in written)


def test_a_query_has_the_types_of_its_columns(make, database, source):
    make({"id": "bigint", "price": "decimal(9,2)", "born": "date"}, [(1, Decimal("2.50"), date(2025, 1, 2))])
    table = describe(source, query=f"SELECT id, price AS cost, born FROM {database.table('things')};")
    described = {column.name: str(column.type) for column in table.columns}
    assert described == {"id": "bigint", "cost": "decimal(9,2)", "born": "date"}
    assert rows(source, table) == [(1, Decimal("2.50"), date(2025, 1, 2))]


@pytest.mark.parametrize(
    ("logical", "earlier", "cursor", "later"),
    [
        ("timestamp", NINE, NINE + timedelta(seconds=0.25), NINE + timedelta(seconds=5.75)),
        ("timestamptz", *(NINE.replace(minute=minute, tzinfo=UTC) for minute in range(3))),
        ("date", date(2024, 12, 31), date(2025, 1, 1), date(2025, 1, 2)),
        ("bigint", 2**53, 2**53 + 1, 2**53 + 2),
    ],
)
def test_a_cursor_divides_the_rows_and_null_counts_as_new(make, source, logical, earlier, cursor, later):
    table = make({"id": "int", "changed": logical}, enumerate([earlier, cursor, later, None]), ["id"])
    assert sorted(rows(source, table, columns=("id",), cursor="changed", since=cursor)) == [(1,), (2,), (3,)]
    assert rows(source, table, columns=("id",), cursor="changed", before=cursor) == [(0,)]


def test_rows_can_be_fetched_by_key(make, source):
    written = [(1, "it's"), (2, "C:\\new"), (3, None), (4, "other"), (5, "it's")]
    table = make({"id": "int", "name": "varchar(9)"}, written, ["id"])
    assert sorted(rows(source, table, keys={"id": [1, 2, 3, 4], "name": ["it's", "C:\\new", None]})) == written[:3]


def test_the_fingerprint_is_the_count_and_sum_of_the_marks(make, database, source):
    table = make({"id": "int", "changed": "timestamp", "note": "text"}, key=["id"])
    marked, things = ("id", "changed"), database.table("things")
    seen = [source.fingerprint(table, marked)]
    assert seen == [(0, 0)]
    early, late = database.literal(NINE), database.literal(NINE + timedelta(microseconds=1))
    for change in (
        f"INSERT INTO {things} VALUES (1, {early}, 'a'), (2, {late}, 'b'), (3, NULL, 'c')",
        f"UPDATE {things} SET changed = {late} WHERE id = 1",
        f"UPDATE {things} SET id = 4 WHERE id = 3",
    ):
        database.execute(change)
        marks = [mark for batch in read(source, table, marked=marked) for mark in batch[MARK].to_pylist()]
        seen.append(source.fingerprint(table, marked))
        assert seen[-1] == (3, sum(marks))
    assert len(set(seen)) == 4
    database.execute(f"UPDATE {things} SET note = 'other'")
    assert source.fingerprint(table, marked) == seen[-1]


def test_a_read_stops_when_asked_and_the_source_stays_usable(make, source):
    table = make({"id": "int"}, [(n,) for n in range(2000)], ["id"])
    stop = Event()

    class Stopping(Batches):
        def land(self, rows, children=None):
            stop.set()

    with pytest.raises(StoppedError):
        read(source, table, Stopping(), chunksize=100, stop=stop)
    assert len(rows(source, table)) == 2000


def test_runs_by_cursor_find_changed_late_and_deleted_rows(database, tmp_path):
    written = [(n, "red", NINE + timedelta(minutes=n)) for n in range(1, 6)]
    database.create("things", {"id": "int", "colour": "varchar(9)", "changed": "timestamp"}, written, ["id"])
    project, things = Project(tmp_path), database.table("things")
    project.contract({"t": {"from": database.origin("things"), "cursor": "changed"}}, source={"url": database.url})
    assert project.ingest()["t"].inserted == 5
    assert counts(project.ingest()["t"]) == (1, 0, 0, 0, 1, 0)
    later = database.literal(NINE + timedelta(hours=1))
    database.execute(f"UPDATE {things} SET colour = 'blue', changed = {later} WHERE id = 1")
    database.execute(f"DELETE FROM {things} WHERE id = 2")
    database.insert("things", [(6, "late", NINE)])
    table = project.ingest()["t"]
    assert (table.inserted, table.updated, table.deleted) == (1, 1, 1)
    current = project.rows("SELECT id, colour FROM t WHERE current_record ORDER BY id")
    assert current == [(1, "blue"), (3, "red"), (4, "red"), (5, "red"), (6, "late")]
