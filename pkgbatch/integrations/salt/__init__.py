"""This is the Salt extension. Its `salt.loader` entry point offers `states/` and `modules/`."""
