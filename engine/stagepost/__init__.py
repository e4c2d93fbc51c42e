"""Batch ELT on a laptop, with every row accounted for."""
