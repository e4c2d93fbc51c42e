"""Fills a MySQL database with Sakila."""

import re

import pyarrow as pa
import pytest

from tests.support.project import SHARED_DATA


def load_sakila(server, url):
    folder = SHARED_DATA / "sakila"
    if not folder.is_dir():
        pytest.skip("the shared data is absent")
    with pa.input_stream(folder / "sakila-data.mysql.sql.zst") as stream:
        script = (folder / "sakila-tables.mysql.sql").read_bytes() + stream.read()
    with server.connect(url.rpartition("/")[2]) as connection, connection.cursor() as cursor:
        for statement in re.split(rb";\r?\n", script):
            if re.search(rb"^(CREATE TABLE|INSERT|SET FOREIGN)", statement, re.MULTILINE):
                cursor.execute(statement)
