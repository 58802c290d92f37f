"""These modules download a solution's archives, commit it, and repair a failed commit."""
