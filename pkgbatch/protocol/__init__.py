"""This package has all that the engine and the workers both use to understand each other.

The workers import it, so it uses only the standard library and runs on Python 2.7.
"""
