"""These modules record what happens in a commit, and repair a failed one."""
