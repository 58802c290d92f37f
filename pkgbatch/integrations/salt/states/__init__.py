"""State modules, loaded by Salt."""
