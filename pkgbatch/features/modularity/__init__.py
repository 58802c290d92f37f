"""This package enables, switches, disables and resets rpm modules, for module states."""
