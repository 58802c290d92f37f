"""Runs stock Salt's state functions, with pkgbatch in the place of their package manager."""
