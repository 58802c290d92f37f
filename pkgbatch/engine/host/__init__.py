"""The only code that calls a provider."""
