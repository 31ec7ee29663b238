"""Families for more than two responses: ratings, choices, measurements and angles, each with its terms."""
