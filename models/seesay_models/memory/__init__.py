"""Sentences in a joint image and text space."""
