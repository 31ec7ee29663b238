"""The thresholds of model observers, and efficiency against them."""
