"""This package writes files whole, and clears what a killed run left.

The workers import it, so it uses only the standard library and runs on Python 2.7.
"""
