"""`python -m tools.benchmark` runs the benchmark. docs/performance.md describes the method."""
