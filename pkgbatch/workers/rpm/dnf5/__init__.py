"""The dnf5 worker, on python3-libdnf5."""
