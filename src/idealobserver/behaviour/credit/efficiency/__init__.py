"""How much of what the task offered the observer used, for each type of response."""
