"""What the benchmarks' workers run."""
