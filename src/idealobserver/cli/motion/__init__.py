"""The verbs `dots` and `energy`, which each have verbs of their own."""
