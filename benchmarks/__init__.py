"""Timings and measurements. Each module is a command: see docs/performance.md."""
