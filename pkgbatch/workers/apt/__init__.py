"""This package is the apt worker, which uses python-apt's `apt_pkg`. Start at `worker.py`."""
