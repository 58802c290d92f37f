"""The phases of a run pass these values to each other."""
