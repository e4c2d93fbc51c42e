import sqlite3
from contextlib import closing, contextmanager
from typing import ClassVar

from tests.sources.database.dialects.base import Dialect


class SQLite(Dialect):
    types: ClassVar = {"binary": "blob", "uuid": "text"}
    cannot: ClassVar = {
        "test_wide_decimals_are_exact": "SQLite stores a decimal as a double.",
        "test_the_fingerprint_is_the_count_and_sum_of_the_marks": "A scan costs SQLite no more.",
    }

    @classmethod
    @contextmanager
    def open(cls, request):
        path = request.getfixturevalue("tmp_path") / "source.sqlite"
        dialect = cls()
        dialect.url = f"sqlite:///{path}"
        with closing(sqlite3.connect(path, isolation_level=None)) as dialect.connection:
            dialect.execute("PRAGMA synchronous = OFF")
            yield dialect

    def execute(self, sql):
        self.connection.execute(sql)

    def text(self, value):
        return f"CAST({self.binary(value.encode('utf-8'))} AS TEXT)" if "\0" in value else super().text(value)


DIALECT = SQLite
