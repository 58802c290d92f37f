"""This package runs steps, and the gates of any state."""
