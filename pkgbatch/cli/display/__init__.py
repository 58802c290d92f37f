"""How plans and results are shown."""
