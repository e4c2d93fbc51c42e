"""dlt's side of each job, run by the Python of dlt's own environment: dlt_job.py KIND SOURCE TARGET DISPOSITION."""

import sys

import dlt

kind, source, target, disposition = sys.argv[1:]
dataset = "main" if target.startswith("sqlite") else target.rpartition("/")[2]
destination = dlt.destinations.sqlalchemy(target.replace("mysql://", "mysql+pymysql://"))
pipeline = dlt.pipeline("bench", destination=destination, dataset_name=dataset)

if kind == "api":
    from dlt.sources.rest_api import rest_api_source

    paginator = {"type": "offset", "limit": 100, "limit_param": "size", "total_path": "count"}
    resource = {"name": "items", "endpoint": {"path": "items", "data_selector": "items", "paginator": paginator}}
    pipeline.run(rest_api_source({"client": {"base_url": source}, "resources": [resource]}))
elif kind == "csv":
    import pyarrow.csv

    pipeline.run(pyarrow.csv.read_csv(source), table_name="t", write_disposition=disposition)
else:
    from dlt.sources.sql_database import sql_table

    url = f"sqlite:///{source}"
    arrow = {"backend": "connectorx", "backend_kwargs": {"conn": url}}
    if kind == "cursor":
        table = sql_table(url, "t", **arrow, incremental=dlt.sources.incremental("modified"))
        pipeline.run(table, write_disposition=disposition, primary_key="id")
        if disposition == "append":
            # Merging one row makes the twin table, which can then be given its index.
            one_row = sql_table(url, "t", **arrow, query_adapter_callback=lambda query, _: query.limit(1))
            pipeline.run(one_row, write_disposition="merge", primary_key="id")
    elif kind == "history":
        from dlt.sources.helpers.transform import add_row_hash_to_table

        table = sql_table(url, "t", **arrow).add_map(add_row_hash_to_table("row_hash"))
        scd2 = {"disposition": "merge", "strategy": "scd2", "row_version_column_name": "row_hash"}
        pipeline.run(table, write_disposition=scd2)
    else:
        pipeline.run(sql_table(url, "t", **arrow), write_disposition=disposition)
