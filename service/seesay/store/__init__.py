"""The history of events and the clips' jobs, in SQLite."""
