"""The cameras that the service pulls."""
