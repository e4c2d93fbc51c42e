"""Logical types, names, errors and secrets."""
