"""PostgreSQL: psycopg for the catalogue, and ADBC for rows. Both are libpq, and both get the same settings."""

import re
import ssl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import adbc_driver_manager as adbc
import psycopg
import pyarrow as pa
from psycopg.conninfo import make_conninfo

from stagepost.contract.connection import Address
from stagepost.core import types
from stagepost.core.errors import StagepostError, TransientError
from stagepost.core.schema import Column, Reference
from stagepost.core.types import Type
from stagepost.databases import network
from stagepost.databases.base import CatalogueTable, Database, TableName

PORT = 5432
_SESSION = (
    "SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET IntervalStyle = 'iso_8601'; SET extra_float_digits = 3; "
    "SET bytea_output = 'hex'; SET standard_conforming_strings = on; SET default_transaction_read_only = on"
)
_PLAIN = {
    "boolean": types.BOOL,
    "smallint": types.SMALLINT,
    "integer": types.INT,
    "bigint": types.BIGINT,
    "real": types.FLOAT,
    "double precision": types.FLOAT,
    # Its scale follows the server's locale, and this holds any of them.
    "money": Type("decimal", 23, 4),
    "date": types.DATE,
    "uuid": types.UUID,
    "bytea": types.BINARY,
    "json": types.JSON,
    "jsonb": types.JSON,
}
_CLOCKS = {
    "time without time zone": "time",
    "timestamp without time zone": "timestamp",
    "timestamp with time zone": "timestamptz",
}
_RELATIONS = "pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace"
_TABLES = f"""
SELECT n.nspname, c.relname FROM {_RELATIONS}
WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND n.nspname !~ '^pg_|^information_schema$'
  AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
ORDER BY 1, 2"""
# A domain is followed down to the type that it rests on.
_COLUMNS = """
WITH RECURSIVE typed AS (
  SELECT attnum, attname, attnotnull, atttypid AS type, atttypmod AS modifier FROM pg_attribute
  WHERE attrelid = {oid} AND attnum > 0 AND NOT attisdropped
  UNION ALL
  SELECT attnum, attname, attnotnull, typbasetype, typtypmod FROM typed JOIN pg_type ON oid = type AND typtype = 'd'
)
SELECT attname, format_type(type, modifier), attnotnull FROM typed JOIN pg_type ON oid = type AND typtype <> 'd'
ORDER BY attnum"""
_NAMES = """ARRAY(
  SELECT attname::text FROM unnest({numbers}) WITH ORDINALITY AS part(number, place)
  JOIN pg_attribute ON attrelid = {table} AND attnum = number ORDER BY place)"""
_CONSTRAINTS = f"""
SELECT contype = 'p', {_NAMES.format(numbers="conkey", table="conrelid")}, n.nspname || '.' || c.relname,
  {_NAMES.format(numbers="confkey", table="confrelid")}
FROM pg_constraint LEFT JOIN ({_RELATIONS}) ON c.oid = confrelid
WHERE conrelid = {{oid}} AND (contype = 'p' OR contype = 'f' AND conparentid = 0) ORDER BY conname"""


def logical_type(native: str) -> Type:
    """What has no logical type is text, as PostgreSQL writes it and can read it back."""
    name = re.sub(r"\(.*?\)", "", native)
    sizes = [int(size) for size in re.findall(r"-?\d+", native)]
    if name == "numeric" and sizes:
        precision, scale = max(sizes[0], sizes[1], sizes[0] - sizes[1]), max(sizes[1], 0)
        return Type("decimal", precision, scale) if precision <= types.MAX_PRECISION else types.TEXT
    if name in ("character", "character varying") and sizes:
        return Type("varchar", sizes[0])
    if name in _CLOCKS:
        return Type(_CLOCKS[name], sizes[0] if sizes and sizes[0] < types.MICROSECOND_DIGITS else None)
    return _PLAIN.get(name, types.TEXT)


class PostgreSQL(Database):
    _connection: psycopg.Connection[tuple[Any, ...]] | None = None

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self._result(sql) as cursor:
            return cursor.fetchall()

    def execute(self, sql: str) -> int:
        with self._result(sql) as cursor:
            return cursor.rowcount

    @contextmanager
    def stream(self, sql: str, batch_bytes: int, snapshot: str | None = None) -> Iterator[Iterator[pa.RecordBatch]]:
        """One statement, and so one snapshot. The server sends rows only as fast as they are taken."""
        import adbc_driver_postgresql

        with ExitStack() as stack:
            with self._translated():
                database = stack.enter_context(adbc_driver_postgresql.connect(settings(self.address)))
                connection = stack.enter_context(adbc.AdbcConnection(database))
                statement = stack.enter_context(adbc.AdbcStatement(connection))
                # An ALTER may wait for the snapshot's owner, who waits for this read, which would wait for the ALTER.
                begin = "SET lock_timeout = '60s'; BEGIN ISOLATION LEVEL REPEATABLE READ"
                shared = (begin, f"SET TRANSACTION SNAPSHOT {self.literal(snapshot)}")
                for setting in (_SESSION, *(shared if snapshot else ())):
                    statement.set_sql_query(setting)
                    statement.execute_update()
                statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(batch_bytes)})
                statement.set_sql_query(sql)
                handle, _ = statement.execute_query()
                reader = stack.enter_context(pa.RecordBatchReader._import_from_c(handle.address))
            yield self._batches(reader)

    def result_columns(self, sql: str) -> tuple[Column, ...]:
        with self._result(sql) as cursor:
            result, names = cursor.pgresult, [column.name for column in cursor.description or ()]
            assert result
            spelled = ", ".join(f"format_type({result.ftype(i)}, {result.fmod(i)})" for i in range(len(names)))
        (natives,) = self.rows(f"SELECT ARRAY[{spelled}]::text[]")[0]
        return tuple(Column(name, logical_type(kind), native=kind) for name, kind in zip(names, natives, strict=True))

    def tables(self) -> list[TableName]:
        """Those that the login may read. A partitioned table counts once, without its partitions."""
        return [TableName(*row) for row in self.rows(_TABLES)]

    def describe(self, table: TableName) -> CatalogueTable | None:
        schema, name = self.literal(table.schema), self.literal(table.name)
        place = f"lower(n.nspname) = lower({schema})" if table.schema else "pg_table_is_visible(c.oid)"
        found = self.rows(
            f"SELECT c.oid, n.nspname, c.relname, c.relkind IN ('v', 'm') FROM {_RELATIONS} "
            f"WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND {place} AND lower(c.relname) = lower({name}) "
            f"ORDER BY n.nspname = {schema} DESC, c.relname = {name} DESC, c.relname = lower({name}) DESC, 2, 3"
        )
        if not found:
            return None
        oid, schema, name, is_view = found[0]
        listed, constraints = self.rows(_COLUMNS.format(oid=oid)), self.rows(_CONSTRAINTS.format(oid=oid))
        return CatalogueTable(
            name=TableName(schema, name),
            columns=tuple(Column(row[0], logical_type(row[1]), row[2], native=row[1]) for row in listed),
            key=next((tuple(row[1]) for row in constraints if row[0]), ()),
            references=tuple(Reference(tuple(row[1]), row[2], tuple(row[3])) for row in constraints if not row[0]),
            is_view=is_view,
        )

    def binary_literal(self, value: bytes) -> str:
        return f"'\\x{value.hex()}'::bytea"

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def _batches(self, reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
        with self._translated():
            yield from reader

    @contextmanager
    def _result(self, sql: str) -> Iterator[psycopg.Cursor[tuple[Any, ...]]]:
        with self._translated():
            if self._connection is None:
                connection = psycopg.connect(settings(self.address), autocommit=True, prepare_threshold=None)
                connection.execute(_SESSION)
                self._connection = connection
            # A binary result needs the extended protocol, in which the text cannot hold a second statement.
            yield self._connection.execute(sql, binary=True)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (psycopg.Error, adbc.Error, pa.ArrowException, OSError) as error:
            raise _translate(self.address, error) from error


def settings(address: Address) -> str:
    """libpq's connection string. Whatever decides where the password goes is spelled out, so no PG variable applies."""
    chosen = {key: value for key, value in address.options if key in ("sslcert", "sslkey", "options")}
    if network.must_verify(address):
        chosen |= {"sslmode": "verify-full", "sslrootcert": _authorities(address), "gssencmode": "disable"}
    else:
        insists = dict(address.options).get("sslmode", "").startswith(("require", "verify"))
        chosen |= {"sslmode": "require" if insists else "prefer"}
    return make_conninfo(
        host=address.server or "localhost",
        hostaddr="",
        port=address.port or PORT,
        user=address.uid or None,
        password=address.pwd or None,
        dbname=address.database or None,
        client_encoding="UTF8",
        application_name="stagepost",
        connect_timeout=network.CONNECT_SECONDS,
        **chosen,
    )


def _authorities(address: Address) -> str:
    """The wheels' own OpenSSL does not know where this system keeps its certificates."""
    import certifi

    return network.authority_file(address, "sslrootcert") or ssl.get_default_verify_paths().cafile or certifi.where()


def _translate(address: Address, error: Exception) -> StagepostError:
    """libpq gives no code for a failure to connect, and ADBC none for one in mid-stream, so the text decides."""
    text, state = str(error), getattr(error, "sqlstate", None) or ""
    said = re.search(r"(?:ERROR|FATAL): +(.*)", text)
    reason = said[1] if said else text
    if state == "42501" or re.search("permission denied|pg_hba.conf|not permitted to log in", reason):
        return network.missing_right(address, reason)
    if not state:
        for pattern, sentence in (
            ("resolve host|translate host name", network.wrong_host),
            ("certificate|does not support SSL|failed: SSL error", network.unverified_certificate),
            ('authentication failed|no password supplied|role ".*" does not exist', network.wrong_password),
            ('database ".*" does not exist', network.wrong_database),
            ("Connection refused|timeout expired|timed out|unreachable|No route", network.no_answer),
        ):
            if re.search(pattern, reason):
                return sentence(address)
    lost = "terminating connection|closed the connection|connection (is|has been) (closed|lost)|SSL SYSCALL|EOF"
    if state.startswith(("08", "57P")) or re.search(f"{lost}|could not (send|receive)|no connection", text):
        return network.dropped(address, reason)
    passing = "deadlock detected|conflict with recovery|the database system is|too many (clients|connections)"
    retry = state.startswith("40") or state in ("53300", "55P03") or re.search(passing, reason)
    return network.server_said(address, reason, TransientError if retry else StagepostError)
