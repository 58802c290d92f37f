"""The benchmark: `python -m tools.benchmark`. docs/performance.md has the method."""
