"""Puts the gateway together: the process that owns the API, the store and the order of messages."""
