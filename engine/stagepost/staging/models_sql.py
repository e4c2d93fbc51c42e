"""Finds what a SELECT reads, and turns T-SQL or MySQL's SQL into DuckDB's."""

import logging
from collections.abc import Iterator

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, ParseError, SqlglotError

from stagepost.core.errors import ContractError

# Whatever sqlglot would warn of is raised as an error here.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())

_WRITES = (exp.DML, exp.DDL, exp.Command, exp.Into)
_VOLATILE = (exp.CurrentDate, exp.CurrentTime, exp.CurrentTimestamp, exp.Localtimestamp, exp.Rand, exp.Uuid)
_VOLATILE_NAMES = {"now", "today", "get_current_timestamp", "transaction_timestamp", "current_localtimestamp", "age"}
_MAKE_ROWS = (exp.GenerateSeries, exp.Unnest)
_MONEY = (exp.DataType.Type.MONEY, exp.DataType.Type.SMALLMONEY)


def examine(text: str, dialect: str, label: str) -> tuple[str, tuple[tuple[str, str], ...], bool]:
    """The SELECT for DuckDB, the (schema, table) pairs that it reads, and whether it depends on more than those."""
    try:
        tree = _one_select(text, dialect, label)
        sql = text if dialect == "duckdb" else _translate(tree, dialect)
    except ParseError as error:
        first = error.errors[0] if error.errors else {"line": 1, "highlight": ""}
        advice = " If it is T-SQL or MySQL's SQL, say so: -- dialect: tsql" * (dialect == "duckdb")
        raise ContractError(
            f"{label}:{first['line']}: this is not valid {dialect} SQL near '{first['highlight']}'.{advice}"
        ) from None
    except (SqlglotError, RecursionError) as error:
        raise ContractError(f"{label}: this cannot be read as {dialect} SQL: {error}") from None
    tables = {(table.db.casefold(), table.name): None for table in _tables(tree)}
    return sql, tuple(tables), any(map(_is_volatile, tree.walk()))


def _one_select(text: str, dialect: str, label: str) -> exp.Expr:
    trees = [tree for tree in sqlglot.parse(text, read=dialect) if tree and not isinstance(tree, exp.Semicolon)]
    if len(trees) != 1 or not isinstance(trees[0], exp.Query | exp.Pivot | exp.Values) or trees[0].find(*_WRITES):
        raise ContractError(f"{label}: exactly one SELECT is expected, and nothing that writes.")
    return trees[0]


def _tables(tree: exp.Expr) -> Iterator[exp.Table]:
    for table in tree.find_all(exp.Table):
        if isinstance(table.this, exp.Identifier) and (table.db or not _names_a_cte(table)):
            yield table


def _names_a_cte(table: exp.Table) -> bool:
    """A CTE is seen by those after it and by the query that it belongs to; by itself only if it is recursive."""
    node: exp.Expr = table
    while parent := node.parent:
        if isinstance(parent, exp.With):
            seen = parent.expressions if parent.recursive else parent.expressions[: node.index]
        else:
            clause = parent.args.get("with_")
            seen = clause.expressions if clause and clause is not node else []
        if any(cte.alias.casefold() == table.name.casefold() for cte in seen):
            return True
        node = parent
    return False


def _is_volatile(node: exp.Expr) -> bool:
    if isinstance(node, exp.Table):
        return not isinstance(node.this, (exp.Identifier, *_MAKE_ROWS))
    return isinstance(node, _VOLATILE) or (isinstance(node, exp.Anonymous) and node.name.lower() in _VOLATILE_NAMES)


def _translate(tree: exp.Expr, dialect: str) -> str:
    for clause in tree.find_all(exp.With) if dialect == "tsql" else ():
        # T-SQL has no word for it.
        clause.set("recursive", any(map(_reads_itself, clause.expressions)))
    mends = (_cut_to_length, _as_sql_server_does) if dialect == "tsql" else (_cut_to_length,)
    for mend in mends:
        for node in reversed(list(tree.dfs())):
            if (mended := mend(node)) is not node:
                node.replace(mended)
    return tree.sql("duckdb", unsupported_level=ErrorLevel.RAISE, comments=False)


def _cast_to(node: exp.Expr) -> exp.DataType | None:
    kind = node.to if isinstance(node, exp.Cast) else node.this if isinstance(node, exp.Convert) else None
    return kind if isinstance(kind, exp.DataType) else None


def _cut_to_length(node: exp.Expr) -> exp.Expr:
    """Both servers cut text that is cast to a length, and DuckDB does not."""
    if (kind := _cast_to(node)) and kind.is_type(*exp.DataType.TEXT_TYPES) and kind.expressions:
        length = kind.expressions[0].name
        return exp.Left(this=node.copy(), expression=exp.Literal.number(length)) if length.isdigit() else node
    return node


def _as_sql_server_does(node: exp.Expr) -> exp.Expr:
    """Where the same spelling gives another answer in DuckDB."""
    if isinstance(node, exp.Table | exp.Column) and node.db.casefold() == "dbo":
        node.set("db", exp.to_identifier("main") if isinstance(node, exp.Table) else None)
    elif isinstance(node, exp.DataType) and node.this in _MONEY:
        return exp.DataType.build("DECIMAL(19, 4)")
    elif isinstance(node, exp.Div):
        # DuckDB's // drops the remainder only where both sides are whole numbers.
        return exp.IntDiv(this=node.this, expression=node.expression)
    elif isinstance(node, exp.Add) and (_is_text(node.this) or _is_text(node.expression)):
        return exp.DPipe(this=node.this, expression=node.expression)
    elif isinstance(node, exp.Length) and not node.args.get("binary"):
        node.set("this", exp.Anonymous(this="rtrim", expressions=[node.this]))
    elif (kind := _cast_to(node)) and kind.is_type("tinyint", "utinyint", "smallint", "int", "bigint"):
        value = "this" if isinstance(node, exp.Cast) else "expression"
        node.set(value, exp.Anonymous(this="tsql_whole", expressions=[node.args[value]]))
    elif averaged := _averaged(node):
        return exp.Anonymous(this="tsql_average", expressions=[node.copy(), averaged.copy()])
    return node


def _averaged(node: exp.Expr) -> exp.Expr | None:
    """The same aggregate or window with SUM in place of AVG, whose type tells whether the values are whole."""
    is_window = isinstance(node, exp.Window) and isinstance(node.this, exp.Avg)
    if not is_window and not (isinstance(node, exp.Avg) and not isinstance(node.parent, exp.Window)):
        return None
    if not is_window:
        return exp.Sum(this=node.this.copy())
    window = node.copy()
    window.set("this", exp.Sum(this=window.this.this))
    return window


def _reads_itself(cte: exp.CTE) -> bool:
    return any(not table.db and table.name.casefold() == cte.alias.casefold() for table in cte.find_all(exp.Table))


def _is_text(node: exp.Expr) -> bool:
    node = node.unnest()
    if isinstance(node, exp.Literal):
        return node.is_string and not node.name.strip().isdigit()
    return isinstance(node, exp.DPipe | exp.National | exp.Left | exp.Right | exp.Concat | exp.Upper | exp.Lower)
