"""Brings a manifest up to this release's format, through the numbered files in sql/migrations."""

import duckdb

from stagepost.core.errors import StagepostError
from stagepost.core.names import digest, string
from stagepost.core.shipped import shipped


def migrate(manifest: duckdb.DuckDBPyConnection, label: str) -> None:
    files = sorted((shipped("sql") / "migrations").glob("*.sql"))
    known = [(path.name, path.read_text(encoding="utf-8")) for path in files]
    try:
        applied = manifest.execute("SELECT file, checksum FROM meta.migrations ORDER BY version").fetchall()
    except duckdb.CatalogException:
        applied = []
    if len(applied) > len(known):
        raise StagepostError(
            f"{label} has format {len(applied)}, and this Stagepost knows formats up to {len(known)}. "
            "Upgrade Stagepost."
        )
    for (name, text), (_, checksum) in zip(known, applied, strict=False):
        if digest(text, 64) != checksum:
            raise StagepostError(f"{label} was made with another sql/migrations/{name}. Put the released file back.")
    for version, (name, text) in list(enumerate(known, 1))[len(applied) :]:
        manifest.execute(
            f"""
            BEGIN;
            CREATE SCHEMA IF NOT EXISTS meta;
            CREATE TABLE IF NOT EXISTS meta.migrations (version INTEGER, file VARCHAR, checksum VARCHAR);
            {text}
            INSERT INTO meta.migrations VALUES ({version}, {string(name)}, {string(digest(text, 64))});
            COMMIT;
            """
        )
