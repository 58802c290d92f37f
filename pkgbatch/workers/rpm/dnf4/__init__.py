"""The dnf 4 worker, on python3-dnf."""
