"""Each subcommand is a function of its name, which takes the arguments and returns an exit code."""

OK, FAILED, INVALID, CANNOT_START, WOULD_CHANGE = range(5)
