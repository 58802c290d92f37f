"""Decides what runs next. Pure: no I/O and no recursion."""
