"""All that the service keeps, in SQLite. Everything here blocks, so the gateway calls it in threads."""
