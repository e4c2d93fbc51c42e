"""The stages in order, the life cycle of a run, and one module for each further job."""
