"""This package joins the engine to the features, and offers them as `Session` and `apply`."""
