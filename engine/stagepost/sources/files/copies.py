"""Knows a file by its content, so that a renamed copy adds nothing to a table that has no key."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stagepost.sources.files.base import File


@dataclass(frozen=True)
class Identities:
    names: dict[str, str]
    """For each file to read, the name under which its rows are counted. A copy is absent."""
    memory: dict[str, dict[str, str]]
    notes: tuple[str, ...]


def identify(files: Sequence[File], memory: Any) -> Identities:
    """A file keeps the name that its content first had, also when it grows after it was renamed."""
    contents: dict[str, str] = dict((memory or {}).get("contents", {}))
    renamed: dict[str, str] = (memory or {}).get("renamed", {})
    checksums = {file.label: _checksum(file) for file in files}
    first_names = {}
    for label, checksum in checksums.items():
        earlier = renamed.get(label, label)
        first_names[label] = contents.setdefault(checksum, label if earlier in checksums else earlier)
    names = {label: first for label, first in first_names.items() if label == first}
    readers = dict(names)
    notes = []
    for label, first in first_names.items():
        if readers.setdefault(first, label) == label:
            names[label] = first
        else:
            notes.append(f"{label} was skipped: it is a copy of what {first} holds or held.")
    renamed = {label: first for label, first in names.items() if label != first}
    return Identities(names, {"contents": contents, "renamed": renamed}, tuple(notes))


def _checksum(file: File) -> str:
    checksum = hashlib.sha256()
    with file.open() as stream:
        while data := stream.read(1 << 20):
            checksum.update(data)
    return checksum.hexdigest()[:32]
