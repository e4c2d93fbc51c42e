from datetime import UTC, datetime

from tests.sources.database.dialects.mysql import MySQL


class MariaDB(MySQL):
    product = "mariadb"
    types = MySQL.types | {"uuid": "uuid"}

    def literal(self, value):
        if isinstance(value, datetime) and value.tzinfo:
            self.execute("SET time_zone = '+00:00'")
            value = value.astimezone(UTC).replace(tzinfo=None)
        return super().literal(value)


DIALECT = MariaDB
