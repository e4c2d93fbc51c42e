from contextlib import closing
from functools import partial

import pytest

from stagepost.sources.openapi import transport
from tests.sources.openapi.reading import scan
from tests.sources.openapi.server import Server


@pytest.fixture
def server():
    with closing(Server()) as started:
        yield started


@pytest.fixture
def elsewhere():
    """Another origin."""
    with closing(Server()) as started:
        yield started


@pytest.fixture
def read(tmp_path, server):
    return partial(scan, tmp_path, server)


@pytest.fixture(autouse=True)
def short_back_off(monkeypatch):
    monkeypatch.setattr(transport, "FIRST_WAIT_SECONDS", 0.001)
