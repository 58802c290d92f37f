"""What only a dry run needs."""
