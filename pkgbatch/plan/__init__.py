"""What a plan is, and what makes one valid. Nothing here reads a file."""
