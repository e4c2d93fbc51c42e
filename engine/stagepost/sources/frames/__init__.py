"""Rows that a Python program hands over: frames, Arrow streams and dicts."""
