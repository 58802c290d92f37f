"""Repository states: their files, their keys, and the evidence that both are right."""
