class ModelError(Exception):
    """A model cannot be found, fetched or run. The message tells a user why."""
