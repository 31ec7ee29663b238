"""The expressions of ``derive`` and ``where``: how they are read, and what they give on a table."""
