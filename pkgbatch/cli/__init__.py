"""This is the `pkgbatch` command. It imports late, as start-up is most of a converged run."""
