"""Execution modules, loaded by Salt."""
