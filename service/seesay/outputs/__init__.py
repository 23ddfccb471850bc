"""Readers of the feed that tell other systems."""
