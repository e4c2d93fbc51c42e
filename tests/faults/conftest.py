from contextlib import ExitStack
from itertools import count
from uuid import uuid4

import pytest

from tests.faults.story import first_day, held, second_day
from tests.support.project import Project


@pytest.fixture
def new_project(request, tmp_path):
    """Makes projects, each with an empty target of its own: `new_project("sqlite")` or `new_project("mysql")`."""
    numbers = count()
    with ExitStack() as stack:

        def make(kind):
            target = None
            if kind == "mysql":
                server = request.getfixturevalue("mysql_server")
                target = {"url": stack.enter_context(server.database(f"test_{uuid4().hex[:12]}"))}
            return Project(tmp_path / f"project_{next(numbers)}", target)

        yield make


@pytest.fixture(scope="session")
def days(tmp_path_factory):
    """What the story's target holds after each of its two days, when nothing goes wrong."""
    project = Project(tmp_path_factory.mktemp("unbroken"))
    first_day(project)
    project.ingest()
    first = held(project)
    second_day(project)
    project.ingest()
    return first, held(project)
