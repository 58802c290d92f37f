"""This package turns files into a `Plan`. `loader` parses, merges and validates their layers."""
