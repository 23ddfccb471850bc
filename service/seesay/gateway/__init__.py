"""The process that owns the API, the store and the order of messages."""
