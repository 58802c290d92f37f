"""Repository states: their files, their keys, and the proof that comes before any change."""
