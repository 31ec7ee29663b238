"""Stored movies as tables: band energies, local motion energy and velocities."""
