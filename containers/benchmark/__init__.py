"""The benchmark: `python -m containers.benchmark`. docs/performance.md has the method."""
