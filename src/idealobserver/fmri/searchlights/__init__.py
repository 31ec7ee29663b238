"""Decoding a sphere around every voxel."""
