"""States that run one at a time, and the gates of any state."""
