"""Each event's video."""
