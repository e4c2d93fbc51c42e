"""Generated stand-in sources behind sample://. Each is written into the project's output folder on first use."""

from pathlib import Path

from stagepost.contract.model import SourceSpec
from stagepost.core.errors import ContractError
from stagepost.core.names import suggestion

NAMES = ("adventureworks", "shop", "pure")


def sample_folder(project: Path) -> Path:
    return project / "output" / "samples"


def stand_in(name: str, source: SourceSpec, project: Path) -> SourceSpec:
    """The source, pointed at the sample's own database or folder."""
    if name == "adventureworks":
        from stagepost.samples.adventureworks import ensure_database

        return source.model_copy(update={"url": f"sqlite:///{ensure_database(sample_folder(project))}", "path": None})
    if name == "shop":
        from stagepost.samples.shop import ensure_files

        return source.model_copy(update={"url": None, "path": str(ensure_files(sample_folder(project)))})
    raise ContractError(f"There is no sample '{name}'.{suggestion(name, NAMES)}")
