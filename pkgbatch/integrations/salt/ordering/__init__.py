"""This package decides which states may share a transaction. It imports nothing of Salt's."""
