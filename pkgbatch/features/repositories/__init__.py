"""This package runs repository states: it writes their files and keys, and verifies both."""
