"""Psychometric curves and their thresholds."""
