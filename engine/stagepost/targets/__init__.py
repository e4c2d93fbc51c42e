"""One publisher, and a small module for each database. Each database is imported when it is first needed."""
