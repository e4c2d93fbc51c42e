"""Folders of CSV, Excel, Parquet and JSON files."""
