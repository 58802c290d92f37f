"""This package saves package files in a folder, and takes them from one. Locks and undo use it."""
