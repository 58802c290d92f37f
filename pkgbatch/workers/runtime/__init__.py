"""What every worker needs, whatever its manager: the server loop, locks and child processes."""
