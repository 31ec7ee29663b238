"""Informative axes (Schrater's equation 6)."""
