"""Benchmarks on the embedded cluster. Each compares the charts with a baseline, in the same run."""
