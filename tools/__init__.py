"""These programs serve the project itself: one runs the benchmark, and one builds a release."""
