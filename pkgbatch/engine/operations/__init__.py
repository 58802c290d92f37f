"""What a session can do besides a plan: lock one, undo a run, and export the host."""
