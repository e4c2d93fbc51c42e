"""Sources describe their tables and yield Arrow. Each kind is imported when it is first needed."""
