"""These modules read apt's sources, refresh their package lists, and verify new repositories."""
