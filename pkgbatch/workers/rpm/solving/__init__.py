"""These modules choose the packages for each want, and work out a transaction for a batch."""
