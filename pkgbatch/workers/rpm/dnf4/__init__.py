"""This package is the backend for dnf 4, which uses python3-dnf."""
