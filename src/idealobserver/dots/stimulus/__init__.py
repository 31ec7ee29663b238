"""Random-dot stimuli: their description, their trials and their images."""
