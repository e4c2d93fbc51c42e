"""Makes a project folder. It overwrites nothing."""

from pathlib import Path

from stagepost.core.errors import ContractError
from stagepost.core.names import suggestion
from stagepost.core.shipped import shipped


def init(project: Path, example: str | None = None) -> dict[Path, bool]:
    """Each file of the project, and whether it was written now."""
    files = {}
    if example:
        examples = {path.stem: path for path in shipped("contracts").glob("*.yaml")}
        if example not in examples:
            raise ContractError(
                f"There is no example '{example}'.{suggestion(example, examples)} There are: {', '.join(sorted(examples))}."
            )
        files[Path("contracts", f"{example}.yaml")] = examples[example]
        for path in sorted(shipped("sql").glob(f"*/{example}/**/*.sql")):
            files["sql" / path.relative_to(shipped("sql"))] = path
    written = {}
    for relative, original in files.items():
        written[relative] = not (project / relative).exists()
        if written[relative]:
            (project / relative).parent.mkdir(parents=True, exist_ok=True)
            (project / relative).write_bytes(original.read_bytes())
    return written
