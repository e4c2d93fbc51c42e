"""What the shell offers when Tab is pressed, beyond the commands and options that click knows."""

from pathlib import Path

import click


def complete_contract(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    from stagepost.contract.load import contract_names

    project = context.params.get("project") or context.find_root().params.get("project") or "."
    return [name for name in contract_names(Path(project).expanduser()) if name.startswith(typed)]
