"""Carries out a plan. Isolation, attribution and verification live here, above every provider."""
