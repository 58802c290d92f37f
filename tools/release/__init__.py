"""Builds what users install: see docs/installing.md."""
