"""JSON items as relational tables, whether they come from an API or from a file."""
