"""The `pkgbatch` command. Imports come late, since start-up is most of a converged run."""
