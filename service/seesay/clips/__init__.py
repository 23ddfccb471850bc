"""Uploaded clips: receiving them, keeping their files, and running their jobs."""
