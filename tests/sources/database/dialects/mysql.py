from contextlib import contextmanager
from typing import ClassVar

from tests.sources.database.dialects.base import Dialect


class OnServer(Dialect):
    """A fresh database on one of the servers that the tests start."""

    product: str

    @classmethod
    @contextmanager
    def open(cls, request):
        dialect = cls()
        dialect.server = request.getfixturevalue(f"{cls.product}_server")
        dialect.url = request.getfixturevalue(f"{cls.product}_url")
        dialect.database = dialect.url.rpartition("/")[2]
        with dialect.server.connect(dialect.database) as dialect.connection:
            yield dialect

    def execute(self, sql):
        self.rows(sql)

    def rows(self, sql):
        with self.connection.cursor() as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall()) if cursor.description else []


class MySQL(OnServer):
    product = "mysql"
    types: ClassVar = {
        "bool": "bit(1)",
        "float": "double",
        "text": "longtext character set utf8mb4",
        "time": "time(6)",
        "timestamp": "datetime(6)",
        "timestamptz": "timestamp(6)",
        "uuid": "char(36)",
        "binary": "longblob",
    }

    def quote(self, name):
        return "`" + name.replace("`", "``") + "`"

    def text(self, value):
        return self.connection.escape(value)

    def literal(self, value):
        return str(value) if isinstance(value, bool) else super().literal(value)


DIALECT = MySQL
