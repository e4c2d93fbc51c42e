"""YAML to frozen, typed objects."""
