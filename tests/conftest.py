import pytest
from hypothesis import HealthCheck, settings

from stagepost.pipeline import run
from stagepost.staging import access
from tests.support.project import Project

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(run, "RETRY_WAITS", (0.01, 0.05, 0.2))
    monkeypatch.setattr(access, "WAIT_SECONDS", 1.0)
