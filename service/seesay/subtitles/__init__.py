"""Captions as cues that can be read, and the formats that carry them."""
