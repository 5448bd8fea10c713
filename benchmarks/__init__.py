"""Measurements of Workyard, one command each: `python -m benchmarks.NAME`, from the root of a clone."""
