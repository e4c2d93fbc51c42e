"""Makes a project folder. It overwrites nothing."""

import json
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

from stagepost.contract.json_schema import EDITOR_LINE, FILE_NAME, contract_schema
from stagepost.core.errors import ContractError, StagepostError
from stagepost.core.names import suggestion
from stagepost.core.shipped import shipped


def init(project: Path, example: str | None = None) -> dict[Path, bool]:
    """Each file of the project, and whether it was written now."""
    contents = {Path("justfile"): _template("justfile"), Path(".env.example"): _template("env.example")}
    return write_new(project, contents | essentials() | (_example(example) if example else {}))


def essentials() -> dict[Path, str]:
    """What any contract wants beside it: its secrets and data kept out of git, and the schema that it names."""
    schema = json.dumps(contract_schema(), indent=1) + "\n"
    return {Path(".gitignore"): _template("gitignore"), Path("contracts", FILE_NAME): schema}


def write_new(project: Path, contents: Mapping[Path, str]) -> dict[Path, bool]:
    written = {}
    for relative, text in contents.items():
        path = project / relative
        written[relative] = not path.exists()
        try:
            if written[relative]:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("x", encoding="utf-8", newline="\n") as file:
                    file.write(text)
        except OSError as error:
            raise StagepostError(f"{path} cannot be written: {error.strerror}.") from None
    return written


def ignore_advice(project: Path) -> str | None:
    """A warning where the project's own .gitignore, which is left as it is, lets secrets or data into git."""
    listed = {line.strip(b"/*") for line in (project / ".gitignore").read_bytes().removeprefix(b"\xef\xbb\xbf").split()}
    lacking = [name for name in (".env", "staging", "output") if name.encode("ascii") not in listed]
    return f"Add these to .gitignore, since they hold passwords or data: {' '.join(lacking)}" if lacking else None


def _template(name: str) -> str:
    return files("stagepost.pipeline").joinpath("templates", name).read_text(encoding="utf-8")


def _example(name: str) -> dict[Path, str]:
    examples = {path.stem: path for path in shipped("contracts").glob("*.yaml")}
    if name not in examples:
        known = ", ".join(sorted(examples))
        raise ContractError(f"There is no example '{name}'.{suggestion(name, examples)} There are: {known}.")
    contents = {Path("contracts", f"{name}.yaml"): f"{EDITOR_LINE}\n{examples[name].read_text(encoding='utf-8')}"}
    for path in sorted(shipped("sql").glob(f"*/{name}/**/*.sql")):
        contents["sql" / path.relative_to(shipped("sql"))] = path.read_text(encoding="utf-8")
    return contents
