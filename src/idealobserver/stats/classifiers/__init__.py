"""Linear discriminants, and their accuracy."""
