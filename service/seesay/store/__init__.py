"""The history of events, in SQLite."""
