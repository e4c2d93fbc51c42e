"""The staging area: landing, the store, and the SQL files that validate and merge."""
