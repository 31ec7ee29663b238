"""Schrater's 13 bands of directions in frequency space, which `energy` measures and `credit` draws."""

N_BANDS = 13
# Degrees. Six bands lie along the signal's velocity plane, six in a ring above it, and one at the pole.
AZIMUTH_EDGES = (-90, -60, -40, -20, 20, 60, 90)
ELEVATION_EDGES = (20, 60)
