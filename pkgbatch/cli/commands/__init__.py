"""A module for each command. Its `run(arguments)` returns the exit code."""

OK, FAILED, INVALID, CANNOT_START, WOULD_CHANGE = range(5)
