"""These modules read rpm's database, and answer what needs no repository metadata."""
