"""This package runs stock Salt's state functions, with pkgbatch as their package manager."""
