from typing import ClassVar

from tests.sources.database.dialects.mysql import OnServer


class PostgreSQL(OnServer):
    product = "postgresql"
    types: ClassVar = {"float": "double precision", "binary": "bytea", "tinyint": "smallint"}
    cannot: ClassVar = {"test_a_nul_inside_text_is_kept": "PostgreSQL's text holds no NUL."}

    def binary(self, value):
        return f"'\\x{value.hex()}'"


DIALECT = PostgreSQL
