"""The phases of one transaction. Each takes values, and returns what it found out."""
