"""This package decides what runs next. It does no I/O, and does not recurse."""
