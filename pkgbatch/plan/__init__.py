"""This package defines plans and checks them. `pkgbatch.loading` reads them from files."""
