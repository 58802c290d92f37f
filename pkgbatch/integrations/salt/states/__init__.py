"""Salt loads these files as state modules."""
