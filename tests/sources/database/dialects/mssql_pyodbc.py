from tests.sources.database.dialects.mssql import SQLServer
from tests.support import tsql


class SQLServerByPyodbc(SQLServer):
    driver = tsql.ODBC_DRIVER


DIALECT = SQLServerByPyodbc
