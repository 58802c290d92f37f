"""The engine runs package states. It isolates, credits and verifies them above any provider."""
