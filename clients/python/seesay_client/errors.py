class ServiceError(Exception):
    """The service cannot be reached, refused the request or broke off."""
