"""Which states may share a transaction, and in what order. Imports nothing of Salt's."""
