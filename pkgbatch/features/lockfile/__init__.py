"""This package makes lock files, and holds a run to one."""
