"""Imports point down the list of packages, never up."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "engine" / "stagepost"
# A sample is a source of its own kind: sources open one, and it is written with the databases' connections.
LAYERS = ["cli", "pipeline", "report", "sources", "samples", "targets", "staging", "databases", "contract", "core"]


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = (f"{prefix}{alias.name}".split(".") for alias in node.names)
            yield from (parts[1] for parts in names if parts[0] == "stagepost" and len(parts) > 1)


def test_no_package_imports_one_above_it():
    assert {path.name for path in PACKAGE.iterdir() if (path / "__init__.py").exists()} == set(LAYERS)
    upward = [
        f"{path.relative_to(PACKAGE)} imports {imported}"
        for at, layer in enumerate(LAYERS)
        for path in (PACKAGE / layer).rglob("*.py")
        for imported in imported_layers(path)
        if imported not in LAYERS[at:]
    ]
    assert upward == []
