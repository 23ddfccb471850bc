"""The connected streams, the cameras that the service pulls, and the one feed of their messages."""
