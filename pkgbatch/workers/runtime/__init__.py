"""These modules give every worker its server loop, its locks and its child processes."""
