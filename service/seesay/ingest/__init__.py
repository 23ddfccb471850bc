"""Bytes and addresses in, timed upright pictures out."""
