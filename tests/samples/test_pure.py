from stagepost.core.shipped import shipped
from stagepost.samples.pure import COUNTS


def test_the_shipped_contract_loads_the_sample_as_tables_that_join(project, monkeypatch):
    for name in ("PURE_BASE_URL", "PURE_DB_URL"):
        monkeypatch.delenv(name, raising=False)
    project.write("contracts/pure.yaml", (shipped("contracts") / "pure.yaml").read_text(encoding="utf-8"))
    tables = project.ingest("pure")
    assert {name.replace("_", "-"): table.inserted for name, table in tables.items()} == COUNTS
    assert [table.notes for table in tables.values()] == [()] * len(COUNTS)
    ((known, internal),) = project.rows(
        "SELECT count(persons.uuid), count(*) FROM data_sets__contributors LEFT JOIN persons "
        "ON persons.uuid = person_uuid WHERE type_discriminator = 'InternalContributor'",
        "pure",
    )
    assert known == internal > 0
