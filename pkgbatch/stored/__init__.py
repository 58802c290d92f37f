"""The files that outlive a run: locks and the history. Each has a numbered format."""
