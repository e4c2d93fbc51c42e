from contextlib import contextmanager
from uuid import uuid4

KINDS = ["mysql", "mariadb-infile"]
TYPES = {"stamp": "DATETIME", "flag": "BOOLEAN"}


@contextmanager
def target(kind, request):
    """A database that does not exist yet, on a server with local_infile on or off."""
    server, name = request.getfixturevalue(f"{kind.partition('-')[0]}_server"), f"test_{uuid4().hex[:12]}"
    with server.connect() as connection, connection.cursor() as cursor:
        cursor.execute(f"SET GLOBAL local_infile = {int(kind.endswith('infile'))}")
    try:
        yield {"url": server.url, "schema": name}
    finally:
        server.drop_database(name)
