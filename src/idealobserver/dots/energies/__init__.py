"""Adelson and Bergen's motion energy of dots, from their positions."""
