"""Runs files through the whole pipeline, and reads the two files that it leaves for people."""

import csv
import json


def file_contract(project, origin, **table):
    project.contract({"t": {"from": origin, **table}}, source={"path": "data"})


def rejects(project, table="t", contract="job"):
    path = project.folder / "output" / contract / "invalid" / f"{table}_invalid.csv"
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def reasons(project, table="t", contract="job"):
    """Each rejected line, with the rules that it broke."""
    return {int(row["source_line"]): row["rejection_reason"] for row in rejects(project, table, contract)}


def report(project, table="t", contract="job"):
    return json.loads((project.folder / "output" / contract / "reports" / f"{table}_report.json").read_bytes())
