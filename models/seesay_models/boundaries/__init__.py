"""The per-frame lane: where events start and end."""
