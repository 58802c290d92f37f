"""Each subcommand has a function with its name, which takes arguments and returns an exit code."""

OK, FAILED, INVALID, CANNOT_START, WOULD_CHANGE = range(5)
