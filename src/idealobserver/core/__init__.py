"""Trials, protocols, results, errors, seeds and parallel work."""
