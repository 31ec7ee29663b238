"""The one observer model, on arrays: terms, families, fitting and intervals."""
