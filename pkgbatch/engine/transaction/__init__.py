"""These are the phases of one transaction. Each takes values, and returns what it found out."""
