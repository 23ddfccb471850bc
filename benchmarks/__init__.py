"""Measurements of Seesay. `python -m benchmarks` lists them."""
