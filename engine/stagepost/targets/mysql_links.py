"""The foreign keys that stand in the way of a change to a column's type."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import groupby

from stagepost.databases.base import TableName
from stagepost.databases.mysql import MySQL


@dataclass(frozen=True)
class Link:
    table: TableName
    name: str
    columns: tuple[str, ...]
    definition: str


def links_that_use(database: MySQL, table: TableName, columns: Collection[str]) -> Iterator[Link]:
    """The foreign keys in the table's database that start or end at one of its `columns`."""
    schema, name, quote = database.literal(table.schema), database.literal(table.name), database.quote
    parts = database.rows(
        "SELECT table_name, constraint_name, link.referenced_table_name, delete_rule, "
        "column_name, referenced_column_name "
        "FROM information_schema.key_column_usage JOIN information_schema.referential_constraints AS link "
        f"USING (constraint_schema, constraint_name, table_name) WHERE constraint_schema = {schema} "
        f"AND referenced_table_schema = {schema} AND {name} IN (table_name, link.referenced_table_name) "
        "ORDER BY table_name, constraint_name, ordinal_position"
    )
    for (child, constraint, parent, on_delete), rows in groupby(parts, key=lambda part: part[:4]):
        own, to = zip(*(row[4:] for row in rows), strict=True)
        ends = ((child, own), (parent, to))
        if any(end.lower() == table.name.lower() and set(used) & set(columns) for end, used in ends):
            definition = (
                f"CONSTRAINT {quote(constraint)} FOREIGN KEY ({', '.join(map(quote, own))}) "
                f"REFERENCES {database.qualified(TableName(table.schema, parent))} ({', '.join(map(quote, to))}) "
                f"ON DELETE {on_delete}"
            )
            yield Link(TableName(table.schema, child), constraint, own, definition)
