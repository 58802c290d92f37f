"""A Salt extension: the `salt.loader` entry point offers `states/` and `modules/` to Salt."""
