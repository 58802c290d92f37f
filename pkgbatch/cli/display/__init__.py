"""This package turns plans and results into what the operator sees."""
