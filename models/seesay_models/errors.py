class ModelError(Exception):
    """A model, or a file that it is given, cannot be found, fetched or used. The message tells a user why."""
