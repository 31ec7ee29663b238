"""Decoding a quantity or an angle, with its uncertainty on every trial."""
