"""These modules read dpkg's database, and answer what needs no repository metadata."""
