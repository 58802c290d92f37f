"""This package is the worker for dnf 4, dnf5 and yum 3. Each of them supplies only a `Backend`."""
