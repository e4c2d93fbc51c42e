"""`any_target`: a project for each kind of target. A module in tests/targets/dialects adds its kinds.

Such a module has KINDS, a list of names, and `target(kind, request)`, a context manager that yields the `target`
section of a contract for an empty database or schema. TYPES spells a few column types for tables that a user makes.
"""

import pkgutil
from importlib import import_module

import pytest

from tests.support.project import Project
from tests.support.soak import SOAK
from tests.targets import dialects

_MODULES = [import_module(f"{dialects.__name__}.{found.name}") for found in pkgutil.iter_modules(dialects.__path__)]
_KINDS = {kind: module for module in _MODULES for kind in module.KINDS}


@pytest.fixture(params=list(_KINDS))
def any_target(request, tmp_path):
    if request.param.startswith("mariadb") and request.path.name != "test_suite.py" and not SOAK:
        pytest.skip("MariaDB repeats MySQL here, so it runs in `just soak`.")
    with _KINDS[request.param].target(request.param, request) as target:
        project = Project(tmp_path, target)
        project.types = _KINDS[request.param].TYPES
        yield project
