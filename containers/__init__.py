"""This package runs real package managers in throwaway containers, for tests and benchmarks."""
