"""This package records each run that changes or fails anything, and can undo one."""
