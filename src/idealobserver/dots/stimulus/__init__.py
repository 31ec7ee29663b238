"""Random-dot stimuli: making them, and reading them back."""
