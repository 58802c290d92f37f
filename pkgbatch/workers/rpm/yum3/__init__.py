"""This package is the backend for yum 3. It uses the library: the command skips missing names."""
