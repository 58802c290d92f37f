"""This package takes package states from their first check to their results."""
