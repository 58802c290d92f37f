"""This package is the backend for dnf5, which uses python3-libdnf5."""
