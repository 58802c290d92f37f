"""Real package managers in throwaway containers, for the tests and the benchmark."""
