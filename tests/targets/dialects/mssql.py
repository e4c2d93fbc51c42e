from contextlib import contextmanager

from tests.support import tsql

KINDS = ["mssql", "mssql_inserts", "mssql_pyodbc"]
TYPES = {"stamp": "DATETIME", "flag": "BIT"}
BABELFISH_LACKS = {
    "test_a_nul_inside_text_is_kept": "holds no NUL in text",
    "test_awkward_names_load_and_stay_the_same": "finds no table with a double quote in its name by OBJECT_ID",
}


@contextmanager
def target(kind, request):
    driver = tsql.ODBC_DRIVER if kind == "mssql_pyodbc" else ""
    with tsql.fresh_database(request.getfixturevalue("mssql_server_url"), driver) as address:
        if lack := BABELFISH_LACKS.get(request.function.__name__):
            tsql.skip_on_babelfish(address, lack)
        with tsql.plain_alter_column_on_babelfish(address):
            yield {"url": tsql.url_of(address), "schema": "ods", "bulk": kind != "mssql_inserts"}
