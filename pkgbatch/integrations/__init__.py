"""pkgbatch inside state engines. Nothing else in pkgbatch imports from here."""
