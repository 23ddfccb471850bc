"""Footage, servers and clients that benchmarks and tests share."""
