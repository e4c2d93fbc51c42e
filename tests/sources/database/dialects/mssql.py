from contextlib import closing, contextmanager
from dataclasses import replace
from typing import ClassVar

from stagepost.databases.mssql import MSSQL
from tests.sources.database.dialects.base import Dialect
from tests.support import tsql

BABELFISH_LACKS = {
    "test_a_nul_inside_text_is_kept": "holds no NUL in text",
    "test_awkward_names_are_read": "finds no table with a double quote in its name by OBJECT_ID",
}


class SQLServer(Dialect):
    driver = ""
    types: ClassVar = {
        "bool": "bit",
        "text": "nvarchar(max)",
        "varchar": "nvarchar",
        "time": "time(7)",
        "timestamp": "datetime2(7)",
        "timestamptz": "datetimeoffset(7)",
        "uuid": "uniqueidentifier",
        "binary": "varbinary(max)",
    }

    @classmethod
    @contextmanager
    def open(cls, request):
        dialect = cls()
        with tsql.fresh_database(request.getfixturevalue("mssql_server_url"), cls.driver) as address:
            if lack := BABELFISH_LACKS.get(request.function.__name__):
                tsql.skip_on_babelfish(address, lack)
            dialect.url = tsql.url_of(address)
            with closing(MSSQL(replace(address, driver=""))) as dialect.connection:
                yield dialect

    def execute(self, sql):
        self.connection.execute(sql)

    def literal(self, value):
        if getattr(value, "tzinfo", None):
            return f"CAST('{value}' AS datetimeoffset)"
        return self.connection.literal(value)


DIALECT = SQLServer
