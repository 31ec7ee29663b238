"""Decoding regions of the brain."""
