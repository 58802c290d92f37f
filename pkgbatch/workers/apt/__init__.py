"""The apt worker, on python-apt's `apt_pkg`."""
