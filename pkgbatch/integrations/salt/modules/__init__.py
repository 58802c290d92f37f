"""Salt loads these files as execution modules."""
