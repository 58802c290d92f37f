"""The `pkgbatch` command. Each command imports what it needs late: start-up is most of a converged run."""
