"""Sends rows to MySQL. DuckDB writes each row as SQL text, and slices of that text go to the server as they are."""

from bisect import bisect_right
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from threading import Lock

import pyarrow as pa

from stagepost.core.errors import RefusedDataError
from stagepost.core.names import string
from stagepost.core.threads import ahead
from stagepost.databases.mysql import MySQL
from stagepost.databases.mysql_types import base_name
from stagepost.targets.placement import Placed, Step

# The server parses longer statements more slowly for each row.
STATEMENT_ROWS = 1000
STATEMENT_BYTES = 1 << 20


@dataclass(frozen=True)
class Loader:
    """`statement` is the start of an INSERT or, with `infile`, a whole LOAD DATA."""

    statement: str
    infile: bool
    packet_bytes: int

    def send_all(self, database: MySQL, step: Step) -> int:
        with closing(_pieces(step)) as pieces:
            return sum(self.send(database, piece) for piece in pieces)

    def send_by_both(self, first: MySQL, second: MySQL, step: Step) -> int:
        """Each connection takes the next piece when it is free. `first` always gets one."""
        pieces, lock = _pieces(step), Lock()

        def next_piece() -> pa.LargeBinaryArray | None:
            with lock:
                return next(pieces, None)

        def share(database: MySQL, piece: pa.LargeBinaryArray | None) -> int:
            stored = 0
            try:
                while piece is not None:
                    stored += self.send(database, piece)
                    piece = next_piece()
                return stored
            finally:
                with lock:
                    pieces.close()

        own = next_piece()
        with ThreadPoolExecutor(1) as thread:
            other = thread.submit(share, second, next_piece())
            return share(first, own) + other.result()

    def send(self, database: MySQL, rows: pa.LargeBinaryArray) -> int:
        _, offset_buffer, text_buffer = rows.buffers()
        offsets = memoryview(offset_buffer).cast("B").cast("q")[rows.offset : rows.offset + len(rows) + 1]
        text = memoryview(text_buffer).cast("B")
        if self.infile:
            return database.load(self.statement, text[offsets[0] : offsets[-1]])
        head, first, stored = self.statement.encode("utf-8"), 0, 0
        while first < len(rows):
            fitting = bisect_right(offsets, offsets[first] + min(STATEMENT_BYTES, self.packet_bytes // 2)) - 1
            end = max(first + 1, min(first + STATEMENT_ROWS, fitting))
            statement = head + text[offsets[first] : offsets[end] - len(",")]
            if len(statement) >= self.packet_bytes - 1:
                raise RefusedDataError(f"A row is larger than max_allowed_packet at {database.address}: raise that.")
            stored += database.write(statement)
            first = end
        return stored


def _pieces(step: Step) -> Generator[pa.LargeBinaryArray]:
    """The step's rows, each as `(1,'a'),`. The next batch is made while this one is sent."""
    row = "concat('(', " + ", ',', ".join(map(_literal, step.columns)) + ", '),')"
    with closing(ahead(step.read([row]))) as batches:
        yield from (batch.column(0).cast(pa.large_binary()) for batch in batches)


def load_fields(columns: Sequence[Placed], quote: Callable[[str], str]) -> dict[str, list[str]]:
    """LOAD DATA takes every field for text, so hex and the numbers that it would misread pass through a variable."""
    fields, decoded = [], []
    for position, placed in enumerate(columns):
        name, variable = quote(placed.name), f"@field{position}"
        if placed.held.type.kind == "binary":
            decoded.append(f"{name} = UNHEX(SUBSTRING({variable}, 3, LENGTH({variable}) - 3))")
        elif base_name(placed.held.native) in ("bit", "year"):
            decoded.append(f"{name} = CAST({variable} AS UNSIGNED)")
        else:
            variable = name
        fields.append(variable)
    return {"fields": fields, "decoded": decoded}


def _literal(placed: Placed) -> str:
    """Arguments for concat, which passes over NULL. Joining them any sooner would copy each value once more."""
    value, kind = placed.value, placed.held.type
    if kind.kind == "bool":
        return f"CASE {value} WHEN true THEN '1' WHEN false THEN '0' ELSE 'NULL' END"
    if kind.is_number:
        return f"coalesce(CAST({value} AS VARCHAR), 'NULL')"
    opening, text = "'", f"CAST({value} AS VARCHAR)"
    if kind.kind == "binary":
        opening, text = "X'", f"hex({value})"
    elif kind.kind == "timestamptz":
        text = f"CAST(make_timestamp(epoch_us({value})) AS VARCHAR)"
    elif kind.is_text:
        escaped = rf"replace(replace({value}, '\', '\\'), '''', '\''')"
        text = rf"if(contains({value}, '\') OR contains({value}, ''''), {escaped}, {value})"
    return f"if({value} IS NULL, 'NULL', {string(opening)}), {text}, if({value} IS NULL, '', '''')"
