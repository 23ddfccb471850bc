"""How soon it answers, and how much a machine holds."""
