"""The values that the phases of a run pass to each other."""
