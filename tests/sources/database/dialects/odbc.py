from contextlib import contextmanager
from typing import ClassVar

from tests.sources.database.dialects.sqlite import SQLite
from tests.support.tsql import require_sqlite_driver


class SQLiteByODBC(SQLite):
    cannot: ClassVar = {
        **SQLite.cannot,
        "test_a_query_has_the_types_of_its_columns": "SQLite's ODBC driver takes a query's decimal for text.",
    }

    @classmethod
    @contextmanager
    def open(cls, request):
        require_sqlite_driver()
        with super().open(request) as dialect:
            dialect.execute("PRAGMA user_version = 1")
            dialect.url = dialect.url.replace("sqlite:", "odbc:", 1) + "?driver=SQLite3"
            yield dialect


DIALECT = SQLiteByODBC
