"""From scans, events and tables of patterns to trials."""
