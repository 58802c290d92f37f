"""This package reads and changes the host, through a provider."""
