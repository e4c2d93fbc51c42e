"""Connections, and the facts about each dialect that sources and targets share."""
